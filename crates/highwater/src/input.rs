//! The flags that every command takes, and the kernel that they select.

use std::path::PathBuf;

use clap::Args;
use highwater_frontend::Options;
use highwater_model::{Diagnostic, Kernel, Size};

use crate::diagnostics::{self, Failure};
use crate::files;
use crate::output::Format;

#[derive(Args, Clone)]
pub struct KernelArguments {
    /// The C file that holds the kernel, or a `.json` or `.isl` file as `highwater model` writes it.
    pub file: PathBuf,
    /// Search DIR for headers.
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Take the file's flags from DIR/compile_commands.json.
    #[arg(short = 'p', value_name = "DIR")]
    compile_commands: Option<PathBuf>,
    /// The function that is the kernel.
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The value of a size (`n=64`, `f->taps=5`), or the length of a pointer (`p[]=256`).
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    params: Vec<(String, i128)>,
    /// Variables that nobody looks at after the kernel.
    #[arg(long = "temp", value_name = "A,B", value_delimiter = ',')]
    temporaries: Vec<String>,
    /// Arrays whose elements arrive at their first read and leave at their last write.
    #[arg(long = "stream", value_name = "A,B", value_delimiter = ',')]
    streams: Vec<String>,
    /// The form of the result.
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

/// A kernel, and the warnings that were reported as it was read.
pub struct Input {
    pub kernel: Kernel,
    pub warnings: Vec<Diagnostic>,
}

impl KernelArguments {
    /// Reads the kernel, and reports the front end's warnings.
    pub fn read(&self) -> Result<Input, Failure> {
        self.read_symbolically(&[])
    }

    /// The sizes with the values that the file and the flags give them, if they give all a value.
    pub fn given_sizes(&self) -> Vec<Size> {
        let parsed = highwater_frontend::read(&self.file, &self.options());
        parsed.map(|parsed| parsed.kernel.sizes).unwrap_or_default()
    }

    /// Gives each size of `kernel` that is a name the value that the file or the flags give it.
    pub fn give_sizes(&self, kernel: &mut Kernel) {
        let given = self.given_sizes();
        for size in kernel.sizes.iter_mut().filter(|size| size.value.is_none()) {
            size.value = given.iter().find(|own| own.name == size.name).and_then(|own| own.value);
        }
    }

    /// The same flags, for another file.
    pub fn for_file(&self, file: &std::path::Path) -> Self {
        Self { file: file.to_owned(), ..self.clone() }
    }

    /// The C compiler, with the file's flags.
    pub fn compiler(&self) -> Result<highwater_frontend::Compiler, Failure> {
        highwater_frontend::Compiler::for_file(&self.file, &self.options())
            .map_err(|error| Failure::new(error.diagnostics, error.files))
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.include_dirs.clone_from(&self.include_dirs);
        options.defines.clone_from(&self.defines);
        options.compile_commands.clone_from(&self.compile_commands);
        options.function.clone_from(&self.function);
        options.params.clone_from(&self.params);
        options.temporaries.clone_from(&self.temporaries);
        options.streams.clone_from(&self.streams);
        options
    }

    /// As [`Self::read`], with the `symbolic` sizes kept as names.
    pub fn read_symbolically(&self, symbolic: &[String]) -> Result<Input, Failure> {
        let mut options = self.options();
        options.symbolic = symbolic.to_vec();
        let database = self.compile_commands.iter();
        files::protect(
            database.flat_map(|path| [path.clone(), path.join("compile_commands.json")]),
        );
        files::protect([self.file.clone()]);
        if let Some(kernel) = crate::model::read_saved(&self.file, &options)? {
            files::protect(kernel.files.clone());
            return Ok(Input { kernel, warnings: Vec::new() });
        }
        let parsed = highwater_frontend::read(&self.file, &options)
            .map_err(|error| Failure::new(error.diagnostics, error.files))?;
        files::protect(parsed.kernel.files.clone());
        diagnostics::warn(&parsed.warnings, &parsed.kernel.files);
        tracing::info!(kernel = parsed.kernel.name, "the kernel is read");
        Ok(Input { kernel: parsed.kernel, warnings: parsed.warnings })
    }
}

fn parameter(text: &str) -> Result<(String, i128), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a decimal integer"))?;
    Ok((name.trim().to_owned(), value))
}
