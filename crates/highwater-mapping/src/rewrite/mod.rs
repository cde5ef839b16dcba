//! Gives a kernel the declarations and the subscripts of a plan.

mod counters;

use std::collections::HashMap;

use counters::Counters;
use highwater_math::Interval;
use highwater_model::{
    Cause, Expr, Integer, Kernel, Place, Refusal, Scope, Statement, StatementKind, Type, Variable,
    VariableId,
};

use crate::{Addressing, Home, Plan};

impl Plan {
    /// `kernel`, which the plan must be made for, with its temporaries in their new places. The
    /// result holds only for the present sizes, and has them pinned.
    pub fn apply(&self, kernel: &Kernel) -> Result<Kernel, Refusal> {
        let mut result = kernel.clone();
        let (mut moves, mut members) = (HashMap::new(), HashMap::new());
        for (id, home) in
            self.temporaries.iter().filter_map(|own| Some((own.variable, own.home.as_ref()?)))
        {
            let fits = kernel
                .variables
                .get(id.0)
                .is_some_and(|own| own.extents.len() == home.bounds.len());
            if !fits {
                return Err(Refusal::new(
                    Cause::Kernel,
                    "the plan is for another kernel",
                    kernel.span,
                ));
            }
            let target = match home.arena {
                Some((arena, _)) => {
                    let member = members.entry((arena, element_type(&kernel[id])));
                    let member = *member.or_insert_with(|| self.add_member(&mut result, arena, id));
                    take_on_storage(&mut result[member], &kernel[id]);
                    member
                }
                None => {
                    let moduli = home.mapping.axes.iter().map(|axis| extent(axis.modulus));
                    (result[id].extents, result[id].set_before) = (moduli.collect(), false);
                    id
                }
            };
            moves.insert(id, (target, home));
        }
        if moves.is_empty() {
            return Ok(result);
        }
        result.pin_sizes();
        let mut body = std::mem::take(&mut result.body);
        let counters = (self.addressing == Addressing::Counters).then(Counters::default);
        Mover { kernel: &mut result, moves, counters }.statements(&mut body, 0);
        result.body = body;
        result.validate_rewritten()?;
        Ok(result)
    }

    /// Adds the array through which elements of the type of `like` reach `arena`. Each such array
    /// spans the arena, since C lets a store to one member of a union spoil the bytes beyond it.
    fn add_member(&self, kernel: &mut Kernel, arena: usize, like: VariableId) -> VariableId {
        let is_inside = |own: &&crate::Temporary| {
            own.home.as_ref().and_then(|home| home.arena).map(|own| own.0) == Some(arena)
        };
        let ty = kernel[like].ty;
        let is_mixed = self
            .temporaries
            .iter()
            .filter(is_inside)
            .any(|it| element_type(&kernel[it.variable]) != element_type(&kernel[like]));
        let name =
            if self.arenas.len() == 1 { "arena".to_owned() } else { format!("arena{}", arena + 1) };
        let cells =
            self.arenas.get(arena).map_or(0, |own| own.bytes) / i128::from(ty.bytes().max(1));
        let own_name =
            kernel.fresh_name(&if is_mixed { member_name(&kernel[like]) } else { name.clone() });
        let mut member = Variable::new(own_name, ty, vec![extent(cells)], Scope::Local);
        member.type_name.clone_from(&kernel[like].type_name);
        member.attributes = kernel[like].attributes.clone();
        member.arena = is_mixed.then_some(name);
        kernel.variables.push(member);
        VariableId(kernel.variables.len() - 1)
    }
}

/// What must be equal for two arrays to have one type on every target.
fn element_type(variable: &Variable) -> (Type, Option<&str>) {
    (variable.ty, variable.attributes.target_type.as_deref())
}

/// Makes `member` static and aligned if `array`, which it is to hold, is.
fn take_on_storage(member: &mut Variable, array: &Variable) {
    if array.is_static() {
        member.scope = Scope::Static;
    }
    let (all, more) = (&mut member.attributes, &array.attributes);
    if more.alignment > all.alignment {
        all.alignment = more.alignment;
        all.leading.clone_from(&more.leading);
        all.trailing.clone_from(&more.trailing);
    }
}

fn member_name(like: &Variable) -> String {
    let ty = like.ty;
    let kind = match ty {
        _ if like.attributes.target_type.is_some() => "c",
        Type::Int { signed: true, .. } => "i",
        Type::Int { .. } => "u",
        Type::Float { .. } => "f",
        _ => "b",
    };
    format!("{kind}{}", 8 * ty.bytes())
}

fn extent(cells: i128) -> Option<Expr> {
    Some(Integer::from(cells).into_expr())
}

struct Mover<'a> {
    kernel: &'a mut Kernel,
    /// For each variable that moves, the one that then holds it.
    moves: HashMap<VariableId, (VariableId, &'a Home)>,
    counters: Option<Counters>,
}

impl Mover<'_> {
    /// `collapsed` is how many loops, from this list in, a directive around it shares out.
    fn statements(&mut self, body: &mut Vec<Statement>, mut collapsed: usize) {
        for mut statement in std::mem::take(body) {
            if let Some(pragma) = self.kernel.pragma(&statement) {
                if pragma.frees_a_loop() && !pragma.is_stale
                    || pragma.is_for_threads() && pragma.takes_a_loop()
                {
                    collapsed = pragma.collapsed_loops();
                }
                body.push(statement);
                continue;
            }
            let collapsed = std::mem::take(&mut collapsed);
            if let (StatementKind::For(header), Some(counters)) =
                (&statement.kind, &mut self.counters)
            {
                counters.enter(self.kernel, header, header.parallel || collapsed > 0);
            }
            for inner in statement.bodies_mut() {
                self.statements(inner, collapsed.saturating_sub(1));
            }
            match &mut statement.kind {
                StatementKind::For(header) => {
                    let starts = self.counters.as_mut().map(|counters| counters.leave(header));
                    let pragmas = body.iter().rev().take_while(|it| {
                        self.kernel
                            .pragma(it)
                            .is_some_and(|it| it.precedes_its_subject() || it.is_unknown())
                    });
                    let at = body.len() - pragmas.count();
                    body.splice(at..at, starts.unwrap_or_default());
                }
                StatementKind::Operation(expr)
                | StatementKind::If { condition: expr, .. }
                | StatementKind::While { condition: expr, .. } => {
                    expr.rewrite(&mut |part| {
                        part.place_mut().is_some_and(|place| self.relocate(place))
                    });
                }
                _ => {}
            }
            body.push(statement);
        }
    }

    fn relocate(&mut self, place: &mut Place) -> bool {
        let Some(&(target, home)) = self.moves.get(&place.variable) else { return false };
        let subscripts = place.subscripts.iter().cloned().zip(&home.bounds);
        let subscripts: Vec<_> = subscripts
            .map(|(index, &range): (Expr, &Interval)| Integer::new(index, range))
            .collect();
        let coordinates = home.mapping.axes.iter().map(|axis| {
            let needs_division = axis.wraps(&home.bounds) && axis.modulus.count_ones() != 1;
            let counters = self.counters.as_mut().filter(|_| needs_division);
            let counted = counters
                .and_then(|counters| counters.coordinate(self.kernel, axis, &place.subscripts));
            counted.unwrap_or_else(|| axis.index(&subscripts))
        });
        let mut coordinates: Vec<_> = coordinates.collect();
        if let Some((_, offset)) = home.arena {
            let first_cell = offset / i128::from(self.kernel[target].ty.bytes().max(1));
            coordinates = vec![home.mapping.cell_index(coordinates, first_cell)];
        }
        (place.variable, place.subscripts) =
            (target, coordinates.into_iter().map(Integer::into_expr).collect());
        true
    }
}
