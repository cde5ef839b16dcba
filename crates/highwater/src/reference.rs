//! What the program writes about itself: completions, its manual page, and JSON schemas.

use clap::{CommandFactory, Subcommand, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::diagnostics::Failure;
use crate::output::{self, Named, Versioned};
use crate::rewrite::WithFootprints;
use crate::{
    Cli, Verdict, analyze, banks, contract, explore, map, model, parallelize, report, transform,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a script that completes commands and flags in a shell.
    Completions { shell: Shell },
    /// Print the manual page, in roff.
    Man,
    /// Print the JSON schema of a command's result.
    Schema { result: Outcome },
}

/// The kinds of JSON result.
#[derive(Clone, Copy, ValueEnum)]
pub enum Outcome {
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
    Compare,
    Report,
}

impl Outcome {
    fn schema(self) -> Schema {
        fn of<T: JsonSchema>() -> Schema {
            SchemaSettings::default()
                .for_serialize()
                .into_generator()
                .into_root_schema_for::<Versioned<'_, T>>()
        }
        match self {
            Self::Analyze => of::<analyze::Report<'_>>(),
            Self::Sweep => of::<analyze::SweepReport<'_>>(),
            Self::Map => of::<map::Report<'_>>(),
            Self::Contract => of::<WithFootprints<Named<'_, contract::Report<'_>>>>(),
            Self::Model => of::<Named<'_, model::Report<'_>>>(),
            Self::Transform => of::<WithFootprints<Named<'_, transform::Report>>>(),
            Self::Explore => of::<WithFootprints<Named<'_, explore::Report<'_>>>>(),
            Self::Tile => of::<WithFootprints<Named<'_, crate::tile::Report>>>(),
            Self::Parallelize => of::<WithFootprints<Named<'_, parallelize::Report>>>(),
            Self::Banks => of::<WithFootprints<banks::Report<'_>>>(),
            Self::Compare => of::<Named<'_, crate::compare::Report>>(),
            Self::Report => of::<Named<'_, report::Written>>(),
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
        let (page, mut own) = (Man::new(command.clone()), Vec::new());
        page.render_synopsis_section(&mut own)?;
        page.render_description_section(&mut own)?;
        page.render_options_section(&mut own)?;
        let body = String::from_utf8_lossy(&own).replace(".SH ", ".SS ");
        text.extend(
            format!(".SH \"HIGHWATER {}\"\n{body}", command.get_name().to_uppercase()).bytes(),
        );
    }
    page.render_extra_section(text)
}

pub fn run(command: &Command) -> Result<Verdict, Failure> {
    let mut text = Vec::new();
    let written = match *command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut text);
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
    written.map_err(|error| Failure::plain(format!("cannot write the result: {error}")))?;
    output::print(&String::from_utf8_lossy(&text)).map(|()| Verdict::Done)
}
