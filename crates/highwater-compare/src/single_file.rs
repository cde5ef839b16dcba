//! Both versions and the driver as one C file.
//!
//! The old file stands whole. After its kernel come those items of the new file that it does not
//! have, under other names where they would clash. The versions share all else, which is sound
//! since each runs in a process of its own.

use std::collections::{BTreeSet, HashSet};

use highwater_model::{Cause, Refusal};

use crate::function::Function;
use crate::outline::{self, Item};
use crate::{Comparison, DRIVER, INTERFACE, Side};

const HEAD: &str = "\
/* A testbench written by highwater. Compile it with the flags of the kernel's own file, and run it.
   It exits with 0 if the kernel as written and as rewritten give the same bits. Both are at the end. */
";

/// Overflow ends a run of the old version, whose inputs are then narrowed.
const TRAP_OVERFLOW: &str = "\
#if defined __GNUC__ && !defined __clang__
#pragma GCC optimize(\"trapv\", \"fp-contract=off\")
#endif
#define main highwater_main
";

/// `function`'s text, in which `hooks` stand at the ends of its region.
pub fn with_hooks(
    text: &[u8],
    range: std::ops::Range<usize>,
    function: Option<&Function<'_>>,
    hooks: Option<&[String; 2]>,
) -> Vec<u8> {
    match function.and_then(Function::region).zip(hooks) {
        Some((region, [opening, closing])) => {
            let (before, after) = (&text[range.start..region.start], &text[region.end..range.end]);
            [before, opening.as_bytes(), &text[region], closing.as_bytes(), after].concat()
        }
        None => text[range].to_vec(),
    }
}

pub fn testbench(comparison: &Comparison<'_>) -> Result<Vec<u8>, Refusal> {
    let Comparison { versions: [old, new], caller } = comparison;
    let (kernel, hooks) = (caller.kernel, caller.hooks.as_ref());
    let [old_items, new_items] = [old, new].map(|version| outline::items(version.text));
    let offset = (kernel.surroundings.function_start as usize).saturating_sub(1);
    let function = Function::at(&old_items, &kernel.name, offset).filter(|_| kernel.span.file == 0);
    let function = function.ok_or_else(|| {
        Refusal::new(
            Cause::Unsupported,
            "no testbench can be written for a kernel in a header",
            kernel.span,
        )
    })?;
    let (start, end) = (function.tokens[0].start, function.tokens[function.tokens.len() - 1].end());

    // Directives inside the kernel must not reach its second version.
    let directives = function.tokens.iter().map(|token| token.directive());
    let macros: BTreeSet<_> = directives
        .filter_map(|words| matches!(words[..], ["define" | "undef", _, ..]).then(|| words[1]))
        .collect();
    let each_macro = |action: &str| {
        macros
            .iter()
            .map(|name| format!("\n#pragma {action}_macro(\"{name}\")\n"))
            .collect::<String>()
    };

    let mut text = [HEAD, INTERFACE, DRIVER, TRAP_OVERFLOW].concat().into_bytes();
    text.extend(outline::without_mark(&old.text[..start]));
    text.extend(each_macro("push").bytes());
    text.extend(with_hooks(old.text, start..end, Some(&function), hooks));
    text.extend(each_macro("pop").bytes());

    let mut added = added_items(&old_items, &new_items);
    // A function after the kernel that nothing before it names may need what is declared later.
    let last =
        Function::named(&new_items, &kernel.name).pop().map_or(usize::MAX, |it| it.tokens[0].start);
    let earlier =
        added.iter().filter(|item| item.range().start <= last).flat_map(|item| &item.tokens);
    let named: HashSet<_> = earlier.filter_map(|token| token.name()).collect();
    added.retain(|item| {
        item.body.is_none()
            || item.range().start <= last
            || item.declarators().iter().any(|it| named.contains(it.name))
    });
    let mut clashing = BTreeSet::from([kernel.name.as_str()]);
    let known: HashSet<_> =
        old_items.iter().flat_map(Item::declarators).map(|declarator| declarator.name).collect();
    clashing.extend(
        added
            .iter()
            .flat_map(|item| item.declarators())
            .map(|declarator| declarator.name)
            .filter(|name| known.contains(name)),
    );
    text.extend(b"\n\n/* The rewritten version starts here. */\n");
    for name in &clashing {
        text.extend(format!("#pragma push_macro(\"{name}\")\n#undef {name}\n#define {name} highwater_new_{name}\n").bytes());
    }
    for item in &added {
        let inside = item
            .body
            .and_then(|_| Function::named(std::slice::from_ref(*item), &kernel.name).pop());
        text.extend(with_hooks(new.text, item.range(), inside.as_ref(), hooks));
        text.push(b'\n');
    }
    let is_changed = added.iter().any(|item| item.body.is_some());
    if !is_changed {
        text.extend(with_hooks(old.text, start..end, Some(&function), hooks));
    }
    for name in &clashing {
        text.extend(format!("\n#pragma pop_macro(\"{name}\")").bytes());
    }
    text.extend(b"\n/* The rewritten version ends here. */\n");
    text.extend(&old.text[end..]);

    let calls = caller.call(Side::Old, &kernel.name)
        + &caller.call(Side::New, &format!("highwater_new_{}", kernel.name));
    let main = "\n#undef main\nint main(void) { return highwater_drive(highwater_get_plan(), highwater_call_old, highwater_call_new); }\n";
    text.extend(["\n\n", &caller.definitions, &caller.plan, &calls, main].concat().bytes());
    Ok(text)
}

/// The items of `new` that `old` lacks. A declaration that has only lost declarators is not one.
fn added_items<'i, 'a>(old: &[Item<'a>], new: &'i [Item<'a>]) -> Vec<&'i Item<'a>> {
    let mut unmatched: Vec<_> = old.iter().map(Item::texts).collect();
    let mut added: Vec<_> = new.iter().collect();
    added.retain(|item| {
        let texts = item.texts();
        unmatched.iter().position(|known| *known == texts).map(|at| unmatched.remove(at)).is_none()
    });
    added.retain(|item| {
        let is_part_of = |whole: &Vec<&[u8]>| {
            let mut rest = whole.iter();
            whole.ends_with(&[b";"])
                && item.tokens.iter().all(|token| rest.any(|text| *text == token.text))
        };
        let is_declared = |declarator: &outline::Declarator<'_, '_>| {
            let shape = outline::spelled(declarator.shape);
            old.iter()
                .flat_map(Item::declarators)
                .any(|known| outline::spelled(known.shape) == shape)
        };
        !(unmatched.iter().any(is_part_of) && item.declarators().iter().all(is_declared))
    });
    added
}
