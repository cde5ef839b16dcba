//! Which arrays can live in the new layout for good, because every use of them can be rewritten.

use highwater_emit::{Census, census};
use highwater_model::{Diagnostic, Dialect, Kernel, Scope, Span, Variable, VariableId};

use super::names::{is_built_in, is_identifier, words};
use crate::arrays::is_banked;

/// A file of the user's program: a source, or a header that one includes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct File<'a> {
    /// Its name in messages.
    pub name: &'a str,
    /// Its bytes.
    pub text: &'a [u8],
    /// Whether a new version of it may be written.
    pub is_rewritable: bool,
}

impl<'a> File<'a> {
    /// A file.
    pub fn new(name: &'a str, text: &'a [u8], is_rewritable: bool) -> Self {
        Self { name, text, is_rewritable }
    }
}

/// What [`residents`] finds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Residence {
    /// The arrays that need no conversion.
    pub residents: Vec<VariableId>,
    /// Those of them that a file which was not given could name.
    pub external: Vec<VariableId>,
    /// For each of them, the positions of the files after the first that use or define it.
    pub other_files: Vec<(VariableId, usize)>,
    /// Why each other array at file scope is converted.
    pub obstacles: Vec<(VariableId, Diagnostic)>,
}

/// The arrays of `kernel` whose every use is in `files`, and is a whole element that a macro can
/// stand for. The first file holds the kernel. If they are `complete`, no other names its arrays.
///
/// The definition of a resident is taken out, so a file that was not given and that uses it fails to link.
pub fn residents(kernel: &Kernel, files: &[File<'_>], is_complete: bool) -> Residence {
    let mut residence = Residence::default();
    let is_plain_c = kernel.surroundings.dialect != Dialect::Translated
        && kernel.surroundings.included_at.is_none();
    for (id, array) in kernel.each_variable().filter(|(_, it)| is_plain_c && is_banked(it)) {
        if array.scope == Scope::Static
            && array.is_private
            && array.starts_as_zero
            && array.is_as_declared()
        {
            residence.residents.push(id);
        } else if array.scope == Scope::Global && !array.constant {
            match holders(kernel, array, files, is_complete) {
                Ok((others, is_static)) => {
                    residence.residents.push(id);
                    residence.external.extend((!is_static).then_some(id));
                    residence.other_files.extend(others.into_iter().map(|file| (id, file)));
                }
                Err(why) => {
                    let message = format!("`{}` is converted on each call: {why}", array.name);
                    residence.obstacles.push((id, Diagnostic::new(message, array.span)));
                }
            }
        }
    }
    residence
}

/// The further files that must change if `array` moves, and whether it is static. Or why it cannot.
fn holders(
    kernel: &Kernel,
    array: &Variable,
    files: &[File<'_>],
    is_complete: bool,
) -> Result<(Vec<usize>, bool), String> {
    let declared = array
        .declaration
        .as_ref()
        .filter(|it| it.overlay.is_none() && it.path.first() == Some(&array.name));
    let is_whole = declared.is_some_and(|it| it.path[1..].iter().all(String::is_empty));
    if !is_identifier(&array.name)
        || !is_whole
        || !array.is_as_declared()
        || array.values.is_some()
        || array.extents.contains(&None)
    {
        return Err("it is no plain array with its extents declared".into());
    } else if array.attributes.section.is_some() || array.attributes.pragma.is_some() {
        return Err("it is in a section".into());
    }
    let (mut others, mut definitions, mut is_static) = (Vec::new(), 0, false);
    for (position, file) in files.iter().enumerate() {
        let Span { start, end, .. } = if position == 0 { kernel.span } else { Span::default() };
        let found =
            census(file.text, start as usize..end as usize, &array.name, array.extents.len());
        let Census { definitions: here, uses, is_static: is_static_here, first, .. } = match found {
            // Another source's names are not the static's.
            _ if is_static && file.is_rewritable => continue,
            Ok(found) => found,
            Err(fault) => {
                return Err(format!("{}:{} {}", file.name, fault.span.line, fault.message));
            }
        };
        is_static |= position == 0 && is_static_here;
        definitions += here;
        if here + uses > 0 && !file.is_rewritable {
            return Err(format!("{} has it too, and is not rewritten", file.name));
        } else if here + uses > 0 && position > 0 {
            others.push(position);
        }
        if uses > 0 && !knows_types(kernel, file.text, first, position == 0)
            || position > 0 && is_static_here
        {
            return Err(format!("{} cannot declare the banks where it uses it", file.name));
        }
    }
    match definitions {
        1 if is_static || is_complete => Ok((others, is_static)),
        1 => Err("other files of the project may use it".into()),
        _ => Err("the files do not hold exactly one definition of it".into()),
    }
}

/// Whether the types of all arrays can be named at `offset`, where an array is first mentioned.
fn knows_types(kernel: &Kernel, text: &[u8], offset: usize, is_kernels: bool) -> bool {
    let between = text.get(offset..kernel.span.start as usize).unwrap_or_default();
    let declares = words(&String::from_utf8_lossy(between))
        .any(|word| ["typedef", "define", "include", "enum"].contains(&word));
    let mut arrays =
        kernel.variables.iter().filter(|it| is_banked(it) && it.attributes.target_type.is_some());
    is_kernels && !declares
        || arrays.all(|array| array.type_name.as_deref().is_none_or(is_built_in))
}
