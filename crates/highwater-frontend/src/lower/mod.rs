//! Turns the syntax of a kernel into a first model, in which every scalar is still a variable and
//! every loop a `While`. Calls are inlined, structs are split, and pointers become offsets.

mod assembly;
mod assignments;
mod attributes;
mod branches;
mod call_site;
mod calls;
mod declarations;
mod dispatch;
mod entry;
mod escapes;
mod expressions;
mod foreign;
mod gotos;
mod hidden;
mod initializers;
mod layout;
mod library;
mod linkage;
mod links;
mod literals;
mod loops;
mod names;
mod objects;
mod origins;
mod outer;
mod overlaps;
mod pointer_arrays;
mod pointers;
mod pragmas;
mod reach;
mod region;
mod sequencing;
mod set_up;
mod slots;
mod statements;
mod surroundings;
mod tables;
mod types;
mod unions;
mod usage;
mod veils;
mod views;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use highwater_model::pragma::Pragma;
use highwater_model::{
    Assumption, BlockId, Declaration, Diagnostic, Expr, ExprKind, Kernel, Place, Scope, Setting,
    Site, Span, Statement, StatementKind, Type, Variable, VariableId,
};
pub use linkage::YIELDED;
use names::Binding;
use objects::{Node, NodeId};
pub use overlaps::find_overlaps;
pub use region::{Region, find_region};
use slots::Aims;
pub use types::Platform;
use types::Record;

use crate::syntax::{Function, Outline};
use crate::text::Tokens;
use crate::{Options, make};

/// How many statements a kernel may have once its calls are inlined.
const MAX_STATEMENTS: usize = 300_000;

/// What one pass learns too late, and the next must know from the start.
#[derive(Clone, Default, PartialEq)]
pub struct Hints {
    /// Pointers that are assigned after their declaration, by its token and their name.
    moving: HashSet<(usize, String)>,
    /// Pointers to a struct that reach more than one.
    indexed: HashSet<(usize, String)>,
    /// Assignments to integers that turn out to be data, and so stay inside their expression.
    pub nested: HashSet<Span>,
    /// The unions and the buffers, by their tokens, in which values pass from one view to another.
    pub joined: HashSet<usize>,
    /// The members of initialised structs that the kernel changes.
    changed: HashSet<(usize, String)>,
    /// The pointers that are assigned a function with a body, and so cannot be called.
    redirected: HashSet<(usize, String)>,
    /// If a function with no body gets linked structs, the pointers that the kernel itself uses.
    named_links: Option<HashSet<(usize, String)>>,
    /// The pointers that such a function may set in a loop.
    set_in_loops: HashSet<(usize, String)>,
    /// The caller's pointers to pointers through which the kernel stores.
    cursors: HashSet<(usize, String)>,
    /// The members that are accessed as another type, and so may go on beyond their extent of 1.
    open_ended: HashSet<(usize, String)>,
    /// The pointers that are assigned a handle, which leads to nothing that the kernel can name.
    handles: HashSet<(usize, String)>,
    /// The arrays of pointers from outside the kernel in which it stores.
    scattered: HashSet<(usize, String)>,
    /// The structs, by their tokens, whose links a loop follows.
    linked: HashSet<usize>,
    /// The unions, by their tokens, whose members have no common unit.
    veiled: HashSet<usize>,
}

/// What the later stages must know of a variable.
#[derive(Clone, Default)]
pub struct Facts {
    /// The token that declares it. Each inlined copy of a local has the same.
    pub token: usize,
    /// Copies with the same token and lane are never in use at once.
    pub lane: usize,
    /// Whether it is an integer scalar that nothing can change behind the kernel's back.
    pub may_be_control: bool,
    /// Whether it holds the extent of a variable-length array.
    pub is_extent: bool,
    /// Its value at the start, if the file shows one.
    pub suggested: Option<i128>,
    /// Whether its values may differ on another target, so that only those that steer are control.
    pub is_for_target: bool,
    /// The name of the pointer from outside the kernel that reaches it, if one does.
    pub pointer: Option<String>,
    /// The size of the struct, or of the array of structs, that it is a member of.
    pub object_bytes: Option<i128>,
}

/// The first model.
pub struct Lowered {
    pub kernel: Kernel,
    /// One for each of the kernel's variables.
    pub facts: Vec<Facts>,
    /// The variable that holds what the kernel returns.
    pub result: Option<VariableId>,
    /// The assignments to integers that were taken out of a larger expression.
    pub hoisted: Vec<Span>,
    /// The name of every object in sight, also of those that the kernel never touches.
    pub object_names: BTreeSet<String>,
    /// Those of the integers that come from outside the kernel.
    pub integer_names: HashSet<String>,
    /// The `--param` names that gave a length.
    pub used_params: HashSet<String>,
    /// The scalars that all threads of a team write, with the team's directive.
    pub shared_scalars: Vec<(VariableId, Span)>,
    /// The functions and the constants that no file defines.
    pub undefined: Vec<String>,
    /// The names that printed C cannot use, with their declarations.
    out_of_reach: Vec<(String, Span)>,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
}

/// Why a construct has no translation.
enum Fault {
    Refused(Diagnostic),
    /// It follows from a fault that is already recorded.
    Reported,
    /// It reads a pointer that may point into several arrays, so needs a copy for each.
    Ambiguous(NodeId),
    /// It reads or writes through a null pointer, so a valid program never gets there.
    NullAccess(Span),
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refused(diagnostic)
    }
}

type Result<T> = std::result::Result<T, Fault>;

/// What a jump names.
#[derive(Clone, Copy, PartialEq)]
enum Jump<'a> {
    Break,
    Continue,
    Return,
    Label(&'a str),
    /// Out of the loop that a backward `goto` makes.
    Onwards,
}

/// A block that a jump may leave.
struct Target<'a> {
    jump: Jump<'a>,
    id: BlockId,
    /// Where the pointers aim at its exits, if it has any.
    aims: Option<Aims>,
}

/// The state of the function that is being read.
#[derive(Default)]
struct Frame<'o, 'a> {
    function: Option<&'o Function<'a>>,
    scopes: Vec<HashMap<&'a str, Binding>>,
    tags: Vec<(&'a str, types::CType)>,
    targets: Vec<Target<'a>>,
    result: Option<NodeId>,
    lane: usize,
    /// The full expression that is being read.
    expression: Tokens,
    /// The objects whose addresses its inline assembly has been given.
    lent: Vec<NodeId>,
}

struct Lowering<'o, 'a> {
    outline: &'o Outline<'a>,
    options: &'o Options,
    region: &'o Region<'o, 'a>,
    platform: Platform,
    hints: Hints,
    done: Lowered,
    /// The list of statements that is being written.
    out: Vec<Statement>,
    frame: Frame<'o, 'a>,
    /// The functions that are being inlined, outermost first.
    callers: Vec<&'a str>,
    /// How often the present statement of the kernel's own function has inlined each function.
    lanes: HashMap<&'a str, usize>,
    /// Whether its statements may run at once, so that no two calls can share their locals.
    has_dataflow: bool,
    inlined: HashSet<&'a str>,
    /// How many calls have been inlined.
    inlinings: usize,
    /// A number for each open block and inlined call.
    open_blocks: Vec<usize>,
    /// The inlined functions that keep static state, and where.
    moved_state: Vec<(&'a str, Span)>,
    globals: HashMap<&'a str, Binding>,
    statics: HashMap<usize, Binding>,
    nodes: Vec<Node>,
    records: Vec<Record<'a>>,
    record_ids: HashMap<usize, usize>,
    size_ids: HashMap<String, highwater_model::SizeId>,
    aims: Aims,
    /// The aims that pointers have when the kernel starts.
    given_aims: Aims,
    mentions: BTreeSet<&'a str>,
    usage: usage::Index<'a>,
    /// What the kernel's function declares around it.
    hiding: HashSet<&'a str>,
    /// The macros that would change a name that is printed in the kernel.
    macro_names: HashSet<&'a str>,
    /// The scalars that a directive has kept each thread's writes to apart.
    unshared: BTreeSet<VariableId>,
    assumptions: Vec<Assumption>,
    /// Each name of a type that flags can set, with that type and whether it is a plain `char`.
    settable_types: BTreeMap<Rc<str>, (Type, bool)>,
    /// Whether the model has something that follows from those types, and lacks their names.
    relies_on_types: bool,
    /// Whether a declaration follows a statement, or is in a loop's header.
    mixes_declarations: bool,
    has_assertion: bool,
    /// Whether an address may outlast the kernel.
    leaks_pointer: bool,
    /// The typed views, by their buffer, their type and their offset in bytes.
    views: Vec<((NodeId, Type, i128), NodeId)>,
    /// The bytes of constant structs, by the struct and the type of a byte.
    constant_bytes: Vec<((NodeId, Type), NodeId)>,
    /// Each veil, with the objects that it stands for.
    veils: Vec<(NodeId, Vec<NodeId>)>,
    /// The pointers that a function with no body may have set, with the objects that it could reach
    /// and whether it could write them.
    set_by_callees: HashMap<NodeId, Vec<(NodeId, bool)>>,
    /// For each struct that is linked, a pointer to any of the caller's.
    pools: HashMap<usize, pointers::Pointer>,
    /// The local integers that hold an address, with the objects that it may be in.
    held_addresses: HashMap<NodeId, Vec<NodeId>>,
    /// What set-up functions have stored, while they are read.
    stores: Option<set_up::Stores>,
    /// The members of structs that are taken to keep their initial values, each with the number
    /// of assignments that give it those.
    unchanged_members: Vec<(NodeId, VariableId, usize)>,
    /// Counts the constructs that are not printed as written, which void a macro's spelling.
    respelled: usize,
    /// Whether an assignment to an integer must leave the expression around it.
    hoists: bool,
    /// How many branches, loops and inlined calls are open.
    branches: usize,
    /// How many of those are loops.
    loops: usize,
    blocks: usize,
    work: usize,
    depth: usize,
}

/// Translates `region`, and adds to `hints` until they hold all that the translation needs.
pub fn lower<'a>(
    outline: &Outline<'a>,
    options: &Options,
    region: &Region<'_, 'a>,
    hints: &mut Hints,
) -> Lowered {
    loop {
        let mut lowering = Lowering::new(outline, options, region, hints.clone());
        lowering.kernel();
        if lowering.hints == *hints {
            return lowering.done;
        }
        *hints = lowering.hints;
    }
}

impl<'o, 'a> Lowering<'o, 'a> {
    fn new(
        outline: &'o Outline<'a>,
        options: &'o Options,
        region: &'o Region<'o, 'a>,
        hints: Hints,
    ) -> Self {
        let done = Lowered {
            kernel: Kernel::new(region.function.name()),
            facts: Vec::new(),
            result: None,
            hoisted: Vec::new(),
            object_names: BTreeSet::new(),
            integer_names: HashSet::new(),
            used_params: HashSet::new(),
            shared_scalars: Vec::new(),
            undefined: Vec::new(),
            out_of_reach: Vec::new(),
            warnings: Vec::new(),
            errors: Vec::new(),
        };
        let usage = usage::Index::new(outline.unit);
        let mut pragmas = outline.unit.pragmas.range(region.function.body.range());
        let macros = outline.unit.macros_at(region.tokens.end);
        let macros = macros.filter(|it| !it.takes_arguments() && it.replacement() != it.name);
        Self {
            outline,
            options,
            region,
            platform: Platform::of(outline.unit),
            hints,
            done,
            out: Vec::new(),
            frame: Frame::default(),
            callers: Vec::new(),
            lanes: HashMap::new(),
            has_dataflow: pragmas.any(|(_, text)| Pragma::parse(text).is_dataflow()),
            inlined: HashSet::new(),
            moved_state: Vec::new(),
            globals: HashMap::new(),
            statics: HashMap::new(),
            nodes: Vec::new(),
            records: Vec::new(),
            record_ids: HashMap::new(),
            size_ids: HashMap::new(),
            aims: Aims::default(),
            given_aims: Aims::default(),
            mentions: BTreeSet::new(),
            hiding: hidden::hiding_names(outline, region, &usage),
            macro_names: macros.map(|it| it.name).collect(),
            usage,
            inlinings: 0,
            open_blocks: Vec::new(),
            unshared: BTreeSet::new(),
            assumptions: Vec::new(),
            settable_types: BTreeMap::new(),
            relies_on_types: false,
            mixes_declarations: false,
            has_assertion: false,
            leaks_pointer: false,
            views: Vec::new(),
            constant_bytes: Vec::new(),
            stores: None,
            unchanged_members: Vec::new(),
            respelled: 0,
            hoists: false,
            branches: 0,
            loops: 0,
            veils: Vec::new(),
            set_by_callees: HashMap::new(),
            pools: HashMap::new(),
            held_addresses: HashMap::new(),
            blocks: 0,
            work: 0,
            depth: 0,
        }
    }

    fn span(&self, tokens: Tokens) -> Span {
        self.outline.unit.span(tokens)
    }

    fn emit(&mut self, kind: StatementKind, span: Span) {
        self.out.push(Statement::new(kind, span));
    }

    /// Runs `lower` with a list of its own, and returns that list.
    fn collect<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Vec<Statement>, T)> {
        let outer = std::mem::take(&mut self.out);
        let result = lower(self);
        let inner = std::mem::replace(&mut self.out, outer);
        Ok((inner, result?))
    }

    /// Runs `lower` in another function's scope.
    fn in_frame<T>(&mut self, frame: Frame<'o, 'a>, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let hoists = std::mem::take(&mut self.hoists);
        let result = lower(self);
        (self.frame, self.hoists) = (outer, hoists);
        result
    }

    /// Records a fault, so that reading can go on and report the others too.
    fn report(&mut self, result: Result<()>) {
        let diagnostic = match result {
            Err(Fault::Refused(diagnostic)) => diagnostic,
            Err(Fault::NullAccess(span)) => {
                // It stays as a trap, which no valid run reaches.
                let function = "__builtin_trap".into();
                let trap = ExprKind::Call { function, arguments: Vec::new(), pure: false };
                self.out.push(make::operation(Expr::new(trap, Type::Void, span)));
                if self.branches > 0 {
                    return;
                }
                Diagnostic::new("this pointer is null", span)
                    .with_help("point it at an array first")
            }
            Err(Fault::Ambiguous(node)) => {
                let node = &self.nodes[node];
                Diagnostic::new(
                    format!("`{}` may point into several arrays", node.name),
                    node.home.span,
                )
                .with_help("use a pointer of its own for each array")
            }
            Err(Fault::Reported) if self.done.errors.is_empty() => Diagnostic::new(
                "a declaration that this statement uses is not read",
                self.span(self.frame.expression),
            ),
            Ok(()) | Err(Fault::Reported) => return,
        };
        if self.done.errors.len() < 100 && !self.done.errors.contains(&diagnostic) {
            self.done.errors.push(diagnostic);
        }
    }

    fn warn(&mut self, warning: Diagnostic) {
        if self.done.warnings.iter().all(|known| known.message != warning.message) {
            self.done.warnings.push(warning);
        }
    }

    /// Notes that the kernel can be analysed but not printed.
    fn obstruct(&mut self, what: &str, span: Span) {
        let obstacle = Diagnostic::new(format!("the kernel cannot be rewritten: {what}"), span);
        self.done.kernel.surroundings.obstacle.get_or_insert(obstacle);
    }

    /// Counts one more statement against the limit.
    fn spend(&mut self, span: Span) -> Result<()> {
        self.work += 1;
        match self.work.cmp(&MAX_STATEMENTS) {
            std::cmp::Ordering::Less => Ok(()),
            std::cmp::Ordering::Equal => too_large(
                format!(
                    "the kernel has more than {MAX_STATEMENTS} statements once its calls are inlined"
                ),
                span,
            ),
            std::cmp::Ordering::Greater => Err(Fault::Reported),
        }
    }

    fn add_variable(&mut self, variable: Variable, facts: Facts) -> VariableId {
        self.done.kernel.variables.push(variable);
        self.done.facts.push(facts);
        VariableId(self.done.facts.len() - 1)
    }

    /// A local scalar that the user never declared.
    fn temporary(&mut self, name: &str, ty: Type, span: Span) -> VariableId {
        let mut variable = Variable::new(name, ty, Vec::new(), Scope::Local);
        variable.span = span;
        variable.declaration =
            Some(Declaration::new(vec![name.into()], ty, Vec::new(), Site::Inside));
        let facts = Facts {
            token: usize::MAX - self.done.facts.len(),
            may_be_control: ty.range().is_some(),
            ..Facts::default()
        };
        let id = self.add_variable(variable, facts);
        self.emit(StatementKind::Declare(id), span);
        id
    }

    fn load(&self, scalar: VariableId, span: Span) -> Expr {
        make::load_scalar(scalar, self.done.kernel[scalar].ty, span)
    }

    fn store(&mut self, scalar: VariableId, value: Expr, span: Span) {
        let (place, ty) = (Place::new(scalar, Vec::new(), span), self.done.kernel[scalar].ty);
        self.out.push(make::operation(make::assign(place, ty, value, span)));
    }

    /// Computes `value` now, and returns an expression that reads the result.
    fn snapshot(&mut self, name: &str, value: Expr) -> Expr {
        let source = value.place().map(|place| self.done.kernel[place.variable].clone());
        // The type alone does not tell a plain `char` from the others.
        let is_unnamed_byte = source.is_none() && matches!(value.ty, Type::Int { bits: 8, .. });
        let value = if is_unnamed_byte { make::convert(value, Type::INT) } else { value };
        let span = value.span;
        let scalar = self.temporary(name, value.ty, span);
        self.relies_on_types |= source.is_none() && value.ty != make::OFFSET;
        if let Some(source) =
            source.filter(|it| it.ty == value.ty && it.attributes.target_type.is_some())
        {
            let copy = &mut self.done.kernel[scalar];
            copy.attributes = source.attributes.of_elements();
            copy.type_name =
                source.type_name.map(|it| it.trim_start_matches("volatile ").to_owned());
            self.done.facts[scalar.0].is_for_target = true;
        }
        self.store(scalar, value, span);
        self.load(scalar, span)
    }

    /// `value` in a form that may be evaluated more than once.
    fn repeatable(&mut self, value: Expr) -> Expr {
        if make::has_effects(&value) { self.snapshot("value", value) } else { value }
    }
}

fn refuse<T>(message: impl Into<String>, span: Span, help: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(message, span).with_help(help).into())
}

fn too_large<T>(message: impl Into<String>, span: Span) -> Result<T> {
    let fault = Diagnostic::new(message, span).with_help("analyse a part of the kernel");
    Err(fault.about(Setting::Function).into())
}

/// Refuses what a compiler would refuse too.
fn invalid<T>(message: impl Into<String>, span: Span) -> Result<T> {
    refuse(message, span, "check that the file compiles with the same `-I` and `-D` flags")
}
