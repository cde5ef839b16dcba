//! What the program writes about itself: completions, its manual page, and JSON schemas.

use clap::{CommandFactory, Subcommand, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::{Cli, Verdict, output, report};
use crate::{
    Error, analyze, banks, compare, contract, explore, map, model, parallelize, ports, tile,
    transform,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a script that completes commands and flags in a shell.
    Completions { shell: Shell },
    /// Print the manual page, in roff.
    Man,
    /// Print the JSON schema of a command's result.
    Schema { result: Kind },
}

/// The kinds of JSON result.
#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Analyze,
    /// That of `analyze --sweep`.
    Sweep,
    Map,
    Contract,
    Model,
    Transform,
    Explore,
    Tile,
    Parallelize,
    Banks,
    Ports,
    Compare,
    Report,
    /// That of `analyze --scenarios`.
    Scenarios,
    Patterns,
    Recurrences,
}

impl Kind {
    fn schema(self) -> Schema {
        fn of<T: JsonSchema>() -> Schema {
            SchemaSettings::default()
                .for_serialize()
                .into_generator()
                .into_root_schema_for::<crate::Outcome<T>>()
        }
        match self {
            Self::Analyze => of::<analyze::Analysis>(),
            Self::Sweep => of::<analyze::Sweep>(),
            Self::Map => of::<map::Mappings>(),
            Self::Contract => of::<contract::Contracted>(),
            Self::Model => of::<model::Description>(),
            Self::Transform => of::<transform::Transformed>(),
            Self::Explore => of::<explore::Explored>(),
            Self::Tile => of::<tile::Tiled>(),
            Self::Parallelize => of::<parallelize::Parallelized>(),
            Self::Banks => of::<banks::Banked>(),
            Self::Ports => of::<ports::Ports>(),
            Self::Compare => of::<compare::Compared>(),
            Self::Scenarios => of::<analyze::Scenarios>(),
            Self::Patterns => of::<crate::patterns::Peak>(),
            Self::Recurrences => of::<crate::recurrences::Decomposed>(),
            Self::Report => of::<report::Written>(),
        }
    }
}

/// One page, with a section for each command.
fn manual(text: &mut Vec<u8>) -> std::io::Result<()> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let page = Man::new(program.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    page.render_synopsis_section(text)?;
    page.render_options_section(text)?;
    for command in program.get_subcommands() {
        let (page, mut section) = (Man::new(command.clone()), Vec::new());
        page.render_synopsis_section(&mut section)?;
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        let body = String::from_utf8_lossy(&section).replace(".SH ", ".SS ");
        text.extend(
            format!(".SH \"HIGHWATER {}\"\n{body}", command.get_name().to_uppercase()).bytes(),
        );
    }
    page.render_extra_section(text)
}

pub fn run(command: &Command) -> crate::Result<Verdict> {
    let mut text = Vec::new();
    let written = match *command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut text);
            Ok(())
        }
        Command::Man => manual(&mut text),
        Command::Schema { result } => {
            let mut schema = result.schema();
            let name = result
                .to_possible_value()
                .map(|name| name.get_name().to_owned())
                .unwrap_or_default();
            schema.insert("title".to_owned(), format!("highwater {name}").into());
            text = format!("{:#}\n", schema.as_value()).into_bytes();
            Ok(())
        }
    };
    written.map_err(|error| Error::plain(format!("cannot write the result: {error}")))?;
    output::print(&String::from_utf8_lossy(&text)).map(|()| Verdict::Done)
}
