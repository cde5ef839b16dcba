//! The one object that holds every array, and the macros that index it.

use std::collections::HashMap;

use highwater_emit::MovedArray;
use highwater_model::{
    Assumption, Cause, Declaration, Expr, ExprKind, Integer, Kernel, Refusal, Scope, Site, Span,
    Type, Variable, VariableId,
};

use super::names::{Names, is_built_in};
use crate::arrays::is_banked;
use crate::{Layout, Linking, Placement};

/// The greatest alignment that object files can ask for.
const MAX_ALIGNMENT: u64 = 1 << 28;

pub(super) struct Pool<'a> {
    layout: &'a Layout,
    pub name: String,
    /// Each type of element, with its name in C and the C name of the pool as an array of it.
    views: Vec<(Type, String, String)>,
    /// The position of each array's view.
    view_of: HashMap<VariableId, usize>,
    /// For each placed array, the macro of an element and the macro of its index.
    macros: HashMap<VariableId, [String; 2]>,
}

impl<'a> Pool<'a> {
    pub fn new(
        kernel: &Kernel,
        layout: &'a Layout,
        keeps_spelling: bool,
        names: &mut Names,
    ) -> Result<Self, Refusal> {
        if layout.bytes() > i32::MAX as u64 {
            let message = "a static object for the banks can have at most 2 GiB";
            return Err(Refusal::new(Cause::Limit, message, kernel.span));
        }
        let name = names.claim(&format!("{}_banks", kernel.name));
        let (mut views, mut view_of): (Vec<(Type, String, _)>, _) = (Vec::new(), HashMap::new());
        for (id, array) in kernel.each_variable().filter(|(_, it)| is_banked(it)) {
            let plain = array.ty.c_name().ok_or_else(|| {
                let message =
                    format!("`{}` cannot be moved, since it holds no plain numbers", array.name);
                Refusal::new(Cause::Unsupported, message, array.span)
            })?;
            // A type that another target may change keeps the user's name for it.
            let target = array.attributes.target_type.as_deref();
            let written = array.type_name.as_deref().filter(|_| target.is_some() && keeps_spelling);
            let type_name = written.or(target.filter(|it| is_built_in(it))).unwrap_or(plain);
            let known = views.iter().position(|view| view.1 == type_name);
            view_of.insert(id, known.unwrap_or(views.len()));
            if known.is_none() {
                views.push((
                    array.ty,
                    type_name.to_owned(),
                    format!("{name}.{}", member(type_name)),
                ));
            }
        }
        if let [(_, _, only)] = &mut views[..] {
            only.clone_from(&name);
        }
        let macros = layout.all().map(|&Placement { variable, .. }| {
            let element = names.claim(&format!("BANKED_{}", kernel[variable].name));
            (variable, [element.clone(), names.claim(&format!("{element}_INDEX"))])
        });
        Ok(Self { layout, name, views, view_of, macros: macros.collect() })
    }

    /// The macro that stands for the elements of `array`.
    pub fn moved(&self, kernel: &Kernel, array: VariableId) -> Option<MovedArray> {
        let [element, _] = self.macros.get(&array)?;
        Some(MovedArray::new(&kernel[array].name, kernel[array].extents.len(), element))
    }

    /// The definition with the macros, and the same as a declaration for other files. The pool
    /// starts a bank, and is no larger than the layout.
    pub fn texts(&self, kernel: &Kernel, bank_bytes: u64, linking: Linking) -> [String; 2] {
        let (name, bytes) = (&self.name, self.layout.bytes());
        let comment =
            format!("/* The arrays of {}, laid out for banks of {bank_bytes} bytes.", kernel.name);
        let declarator =
            |name: &str, ty: Type| format!("{name}[{}]", (bytes / u64::from(ty.bytes())).max(1));
        let object = match &self.views[..] {
            [(ty, type_name, name)] => format!("{type_name} {}", declarator(name, *ty)),
            views => {
                let members = views.iter().map(|(ty, type_name, _)| {
                    format!("  {type_name} {};\n", declarator(&member(type_name), *ty))
                });
                format!("union highwater_arena_{name} {{\n{}}} {name}", members.collect::<String>())
            }
        };
        let alignment = (1 << bank_bytes.trailing_zeros()).clamp(16, MAX_ALIGNMENT);
        let section =
            if linking.has_section { format!(", section(\".bss.{name}\")") } else { String::new() };
        let (storage, macros) = (if linking.is_shared { "" } else { "static " }, self.macros());
        [
            format!(
                "{comment} Link this at the start of a bank. */\n{storage}{object}\n\
                 #ifdef __GNUC__\n  __attribute__((aligned({alignment}){section}))\n#endif\n  ;\n\n{macros}"
            ),
            format!("{comment} */\nextern {object};\n\n{macros}"),
        ]
    }

    fn macros(&self) -> String {
        let mut text = String::new();
        for placement in self.layout.all() {
            let [element, index] = &self.macros[&placement.variable];
            let subscripts: Vec<_> =
                (0..placement.extents.len()).map(|at| format!("i{at}")).collect();
            let subscripts = subscripts.join(", ");
            let view = &self.views[self.view_of(placement.variable)].2;
            text += &format!(
                "#define {index}({subscripts}) ({})\n",
                placement.index_in(|at| format!("(i{at})"))
            );
            text += &format!("#define {element}({subscripts}) {view}[{index}({subscripts})]\n");
        }
        text
    }

    fn view_of(&self, array: VariableId) -> usize {
        self.view_of.get(&array).copied().unwrap_or(0)
    }

    /// Sends the accesses of `kernel` to the pool. `stands_for` gives the array whose place a
    /// variable takes, if it does.
    pub fn redirect(
        &self,
        kernel: &mut Kernel,
        stands_for: impl Fn(VariableId) -> Option<VariableId>,
    ) {
        let first_view = kernel.variables.len();
        for (position, (ty, _, name)) in self.views.iter().enumerate() {
            // One view has an extent, so that the pool's bytes are counted once.
            let cells = i128::from(self.layout.bytes() / u64::from(ty.bytes()));
            let extents = vec![(position == 0).then(|| Integer::from(cells.max(1)).into_expr())];
            let mut view = Variable::new(name, *ty, extents.clone(), Scope::Global);
            let path = vec![name.clone(), String::new()];
            view.declaration = Some(Declaration::new(path, *ty, extents, Site::Shared));
            kernel.variables.push(view);
        }
        let mut change = |expr: &mut Expr| {
            let Some(place) = expr.place_mut() else { return false };
            let Some(array) = stands_for(place.variable) else { return false };
            let arguments = std::mem::take(&mut place.subscripts);
            // An array with no place is named only by code that never runs.
            place.subscripts =
                vec![self.macros.get(&array).map_or(Integer::from(0).into_expr(), |[_, index]| {
                    let call =
                        ExprKind::Call { function: index.as_str().into(), arguments, pure: true };
                    Expr::new(call, Type::INT, Span::default())
                })];
            place.variable = VariableId(first_view + self.view_of(array));
            true
        };
        kernel.body.iter_mut().for_each(|statement| statement.rewrite(&mut change));
    }
}

/// What the layout takes for granted of the types that another target may change.
pub(super) fn assumptions(kernel: &Kernel) -> Vec<Assumption> {
    let mut all = Vec::new();
    for array in
        kernel.variables.iter().filter(|it| it.attributes.has_target_size() && is_banked(it))
    {
        let (Some(name), bytes) = (&array.type_name, array.ty.bytes()) else { continue };
        let assumption = Assumption::new(
            format!("{name} of {bytes} bytes"),
            format!("sizeof({name}) == {bytes}"),
        );
        if !all.contains(&assumption) && !kernel.surroundings.assumptions.contains(&assumption) {
            all.push(assumption);
        }
    }
    all
}

fn member(type_name: &str) -> String {
    format!("as_{}", type_name.trim_start_matches('_').replace(' ', "_"))
}
