//! Where a command's kernel comes from.

use std::path::{Path, PathBuf};

use highwater_model::{Budget, Diagnostic, Kernel, Refusal, VariableId};

use crate::stages::with_raster_buffers;
use crate::symbolic::Bound;
use crate::threads::with_deep_stacks;
use crate::{Error, Outcome, ReadOptions, Result, saved};

/// A file and how to read it, or a kernel that is a model already.
#[derive(Clone, Debug)]
pub struct Source {
    origin: Origin,
    /// The flags of the preprocessor, the values of sizes, and the roles of variables. For a model,
    /// only the last two count.
    pub options: ReadOptions,
    /// The arrays whose elements arrive or leave once each, in address order.
    pub rasters: Vec<String>,
    /// Limits on sizes. `contract`, `explore`, `tile` and `model` keep each such size as a name.
    pub bounds: Vec<Bound>,
}

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf),
    Model(Box<Kernel>),
}

/// A kernel that is read, and the warnings so far.
pub(crate) struct Input {
    pub kernel: Kernel,
    pub warnings: Vec<Diagnostic>,
    /// The arrays that pass in address order.
    pub rasters: Vec<VariableId>,
    /// The kernel of the user's file, if `kernel` has buffers for those.
    pub unbuffered: Option<Kernel>,
}

impl Input {
    pub fn new(kernel: Kernel, warnings: Vec<Diagnostic>) -> Self {
        Self { kernel, warnings, rasters: Vec::new(), unbuffered: None }
    }
}

impl From<Kernel> for Source {
    fn from(kernel: Kernel) -> Self {
        let (options, rasters, bounds) = Default::default();
        Self { origin: Origin::Model(Box::new(kernel)), options, rasters, bounds }
    }
}

impl Source {
    /// A C file, or a `.json` or `.isl` file as [`model()`](crate::model()) gives it.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self::with_options(file, ReadOptions::default())
    }

    /// The same, to be read with `options`.
    pub fn with_options(file: impl Into<PathBuf>, options: ReadOptions) -> Self {
        Self { origin: Origin::File(file.into()), options, rasters: Vec::new(), bounds: Vec::new() }
    }

    /// The same, to be read so that its kernel can be printed again.
    pub(crate) fn for_rewriting(&self) -> Self {
        let mut source = self.clone();
        source.options.quotes_cpp = true;
        source
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        if let Origin::File(file) = &self.origin { Some(file) } else { None }
    }

    /// Its file, if that is C.
    pub(crate) fn c_file(&self) -> Option<&Path> {
        self.file().filter(|file| !saved::is_model(file))
    }

    /// Reads the kernel, and keeps the `symbolic` sizes as names.
    pub(crate) fn read(&self, symbolic: &[String]) -> Result<Input> {
        let mut options = self.options.clone();
        options.symbolic = symbolic.to_vec();
        let mut kernel = match &self.origin {
            Origin::Model(kernel) => Kernel::clone(kernel),
            Origin::File(file) if saved::is_model(file) => saved::read(file, &mut options)?,
            Origin::File(file) => {
                let parsed = highwater_frontend::read(file, &options)
                    .map_err(|error| Error::new(error.diagnostics, error.files))?;
                tracing::info!(kernel = parsed.kernel.name, "the kernel is read");
                return Ok(Input::new(parsed.kernel, parsed.warnings));
            }
        };
        kernel.validate().map_err(|refusal| Error::refused(refusal, kernel.files.clone()))?;
        saved::apply_options(&mut kernel, &options)?;
        Ok(Input::new(kernel, Vec::new()))
    }

    /// Gives each size of `kernel` that is a name the value that it would otherwise have, if all
    /// would have one.
    pub(crate) fn give_sizes(&self, kernel: &mut Kernel) {
        let given = self.read(&[]).map(|input| input.kernel.sizes).unwrap_or_default();
        for size in kernel.sizes.iter_mut().filter(|size| size.value.is_none()) {
            let read =
                given.iter().find(|known| known.name == size.name).and_then(|known| known.value);
            size.value =
                read.or(self.options.params.iter().rfind(|it| it.0 == size.name).map(|it| it.1));
        }
    }

    /// The rasters, which are named as streams are.
    fn find_rasters(&self, symbolic: &[String]) -> Result<Vec<VariableId>> {
        if self.rasters.is_empty() {
            return Ok(Vec::new());
        } else if !symbolic.is_empty() {
            return Err(Error::plain("a raster needs a value for every size".to_owned()));
        }
        let mut as_streams = self.clone();
        as_streams.options.streams.clone_from(&self.rasters);
        let kernel = as_streams.read(&[])?.kernel;
        Ok(kernel.each_variable().filter(|it| it.1.streamed).map(|it| it.0).collect())
    }

    /// The frame of every command: reads the kernel, and lets `task` work on it and add warnings.
    /// Each raster has its buffer.
    pub(crate) fn run<T: Send>(
        &self,
        symbolic: &[String],
        budget: &Budget,
        task: impl FnOnce(&mut Input) -> std::result::Result<T, Refusal> + Send,
    ) -> Result<Outcome<T>> {
        self.run_as_read(symbolic, budget, |input| {
            if !input.rasters.is_empty() {
                let buffered = with_raster_buffers(&input.kernel, &input.rasters, budget)?;
                input.unbuffered = Some(std::mem::replace(&mut input.kernel, buffered));
            }
            task(input)
        })
    }

    /// The same, for a `task` that deals with the rasters itself.
    pub(crate) fn run_as_read<T: Send>(
        &self,
        symbolic: &[String],
        budget: &Budget,
        task: impl FnOnce(&mut Input) -> std::result::Result<T, Refusal> + Send,
    ) -> Result<Outcome<T>> {
        if let Some(Bound { name, .. }) = self.bounds.first() {
            let message =
                format!("`{name}` has a bound, which only contract, explore, tile and model take");
            return Err(Error::plain(message));
        }
        self.run_unsettled(symbolic, budget, |input| {
            highwater_measure::statics::settle(&mut input.kernel, budget).and_then(|()| task(input))
        })
    }

    /// The same, for a `task` that also finds which private statics are temporaries.
    pub(crate) fn run_unsettled<T: Send>(
        &self,
        symbolic: &[String],
        budget: &Budget,
        task: impl FnOnce(&mut Input) -> std::result::Result<T, Refusal> + Send,
    ) -> Result<Outcome<T>> {
        with_deep_stacks(|| {
            let mut input = self.read(symbolic)?;
            input.rasters = self.find_rasters(symbolic)?;
            input.rasters.iter().for_each(|&id| input.kernel[id].streamed = false);
            match task(&mut input) {
                Ok(result) => Ok(Outcome::new(input, result, budget)),
                Err(refusal) => Err(Error {
                    warnings: input.warnings,
                    ..Error::refused(refusal, input.kernel.files)
                }),
            }
        })
    }
}
