//! The C that follows a version's own text: it sets the inputs, calls the kernel's function, and
//! shows the outputs to the driver.
//!
//! It does so in a function with the same parameters as the kernel's, since there the model's
//! names and the user's types mean what they should.

use highwater_model::{Cause, Kernel, Refusal};

use crate::banked::StandIns;
use crate::function::Function;
use crate::outline::{self, Item, Token};
use crate::survey::Survey;
use crate::{Settings, Side, Version, stubs};

pub struct Caller<'a> {
    pub kernel: &'a Kernel,
    /// Definitions of the data and the functions that the file only declares.
    pub definitions: String,
    /// The definition of `highwater_get_plan`.
    pub plan: String,
    /// What to put after `#pragma scop`, and before `#pragma endscop`.
    pub hooks: Option<[String; 2]>,
    pub elements: f64,
    pub is_parallel: bool,
    head: String,
    /// Declarations that come before the call of the function with that head.
    records: String,
    arguments: Vec<String>,
    inputs: String,
    results: String,
    stand_ins: StandIns,
}

impl<'a> Caller<'a> {
    pub fn new(
        kernel: &'a Kernel,
        reached: &[u128],
        versions: [Version<'a>; 2],
        settings: Settings,
    ) -> Result<Self, Refusal> {
        if kernel.surroundings.dialect == highwater_model::Dialect::Translated {
            let message = "C++ beyond plain C gets no testbench, but can be compared";
            return Err(Refusal::new(Cause::Unsupported, message, kernel.span));
        }
        let items = versions.map(|version| outline::items(version.text));
        // A header that cannot be read again has nothing to tell.
        let headers: Vec<_> = kernel
            .files
            .iter()
            .skip(1)
            .map(|path| std::fs::read(path).unwrap_or_default())
            .collect();
        let header_items: Vec<_> = headers.iter().map(|text| outline::items(text)).collect();
        let included = kernel
            .surroundings
            .included_at
            .map(|_| std::fs::read(&kernel.files[0]).unwrap_or_default());
        let included_items = included.as_deref().map(outline::items);
        let home = (kernel.span.file as usize).checked_sub(1).and_then(|at| header_items.get(at));
        let home = included_items.as_ref().or(home);
        let offset = (kernel.surroundings.function_start as usize).saturating_sub(1);
        let old =
            Function::at(home.unwrap_or(&items[0]), &kernel.name, offset).ok_or_else(|| {
                let message = format!(
                    "the parameters of `{}` cannot be found in the file's own text",
                    kernel.name
                );
                Refusal::new(Cause::Unsupported, message, kernel.span)
                    .with_help("write its definition out, and not through a macro")
            })?;

        let mut survey = Survey::new(kernel, &items, &old, reached)?;
        let declarations: Vec<_> =
            items[0].iter().chain(header_items.iter().chain(&included_items).flatten()).collect();
        let (mut definitions, undefined) = survey.missing_data(&declarations);
        let (records, arguments, mut inputs) = survey.parameters();
        let set_up = kernel.surroundings.set_up.iter();
        let set_up: String = set_up
            .map(|name| {
                format!("  {{ static int is_done; if (!is_done) {name}(); is_done = 1; }}\n")
            })
            .collect();
        inputs = set_up
            + &survey.sizes()
            + &survey.variables(&undefined)
            + &inputs
            + &survey.other_globals()
            + &survey.tested_pointers();
        let is_watched = settings.watches_region || arguments.is_empty() || kernel.name == "main";
        let hooks = if is_watched && home.is_none() { survey.hooks() } else { None };
        let results = survey.results();
        let mut stand_ins = StandIns::default();
        survey.moved.iter().for_each(|&id| stand_ins.add(&kernel[id], &survey.extents[id.0]));
        definitions +=
            &stubs::stubs(kernel, &survey.extents, &survey.is_assigned, &mut survey.ports);

        let is_parallel = versions
            .iter()
            .map(|version| version.text)
            .chain(headers.iter().map(Vec::as_slice))
            .any(has_openmp);
        let elements = survey.ports.elements();
        let plan = survey.plan(versions, settings, is_parallel);
        let head = restored_macros(&items[0], &old) + &head(&old);
        Ok(Self {
            kernel,
            definitions,
            plan,
            hooks,
            elements,
            is_parallel,
            head,
            records,
            arguments,
            inputs,
            results,
            stand_ins,
        })
    }

    /// The definition of `highwater_call_old` or `highwater_call_new`, which calls `function` once.
    pub fn call(&self, side: Side, function: &str) -> String {
        let Self { head, records, inputs, results, .. } = self;
        let StandIns { declarations, entry, exit } =
            if side == Side::New { self.stand_ins.clone() } else { StandIns::default() };
        let names: Vec<_> =
            self.kernel.surroundings.parameters.iter().map(|parameter| &*parameter.name).collect();
        let (names, arguments) = (names.join(", "), self.arguments.join(", "));
        let (head, is_new) = (
            head.replace("highwater_surround", &format!("highwater_surround_{side}")),
            u8::from(side == Side::New),
        );
        format!(
            "
/* The pointer keeps the kernel from being inlined, and the declaration gives it an address. */
extern __typeof__({function}) {function};
static __typeof__({function}) *volatile highwater_kernel_{side} = {function};

{head} {{
{declarations}{inputs}{entry}  highwater_enter();
  {{
    __typeof__(HIGHWATER_RESULT(highwater_kernel_{side}({names}))) highwater_result =
        HIGHWATER_RESULT(highwater_kernel_{side}({names}));
    highwater_leave();
{exit}    HIGHWATER_RETURNED({is_new});
    (void)highwater_result;
{results}  }}
  highwater_finish();
}}

HIGHWATER_EXPORT void highwater_call_{side}(void);
void highwater_call_{side}(void) {{
{records}#ifdef _OPENMP
  highwater_set_threads(3);
#endif
  highwater_surround_{side}({arguments});
}}
"
        )
    }
}

fn has_openmp(text: &[u8]) -> bool {
    let is_openmp = |token: &Token<'_>| {
        token.directive().starts_with(&["pragma", "omp"]) || token.text.starts_with(b"\"omp ")
    };
    outline::tokens(text).iter().any(is_openmp)
}

/// The head of a function with the parameters of `old`, all of which it may set.
fn head(old: &Function<'_>) -> String {
    const DROPPED: [&str; 3] = ["const", "register", "static"];
    let hidden: String = DROPPED
        .map(|word| format!("#pragma push_macro(\"{word}\")\n#undef {word}\n#define {word}\n"))
        .concat();
    let restored: String = DROPPED.map(|word| format!("#pragma pop_macro(\"{word}\")\n")).concat();
    // What a pointer to a pointer reaches must stay `const`, or the call would not compile.
    let is_deep = |tokens: &[Token<'_>]| {
        tokens.iter().filter(|token| token.is("*") || token.is("[")).count() > 1
            && tokens.iter().any(|token| token.is("*"))
    };
    let mut text = outline::spelled(old.head());
    for parameter in old.parameters().into_iter().filter(|tokens| is_deep(tokens)) {
        let (written, last) = (
            outline::spelled(parameter),
            parameter.iter().rposition(|token| token.is("*")).unwrap_or(0),
        );
        let kept = outline::spelled(&parameter[..last])
            .split(' ')
            .map(|word| if word == "const" { "__const" } else { word })
            .collect::<Vec<_>>()
            .join(" ");
        text = text.replace(&written, &format!("{kept} {}", outline::spelled(&parameter[last..])));
    }
    format!("static void\n{hidden}highwater_surround{text}\n{restored}")
}

/// Defines again the macros that are undefined after `old`, as they stood before it.
fn restored_macros(items: &[Item<'_>], old: &Function<'_>) -> String {
    let (before, after): (Vec<_>, Vec<_>) = items
        .iter()
        .map(|item| item.tokens[0])
        .partition(|token| token.start < old.tokens[0].start);
    let restore = |token: Token<'_>| {
        let ["undef", name] = token.directive()[..] else { return None };
        let definition =
            before.iter().rfind(|token| token.directive().starts_with(&["define", name]))?;
        Some(format!("#ifndef {name}\n{}\n#endif\n", String::from_utf8_lossy(definition.text)))
    };
    after.into_iter().filter_map(restore).collect()
}
