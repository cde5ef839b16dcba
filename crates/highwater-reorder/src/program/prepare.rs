//! Makes every order that matters in a kernel an order between accesses to variables.

use std::collections::HashMap;

use highwater_model::pragma::Operand;
use highwater_model::{
    ControlId, Declaration, Expr, ExprKind, Kernel, Place, Refusal, Scope, Site, Statement,
    StatementKind, Variable, VariableId,
};

use super::refusal;

pub fn prepared(kernel: &Kernel) -> Result<Kernel, Refusal> {
    let mut kernel = kernel.clone();
    demote_set_controls(&mut kernel);
    let mut body = std::mem::take(&mut kernel.body);
    let mut seen = vec![false; kernel.variables.len()];
    split_declarations(&mut kernel, &mut body, &mut seen);
    kernel.body = body;
    require_enclosed(&kernel, &kernel.body, &mut Vec::new())?;
    let mut fault = Ok(());
    if let Some(result) = &kernel.surroundings.result {
        result.walk(&mut |part| fault = fault.clone().and(require_open(&kernel, part, &[])));
    }
    fault.and(kernel.validate()).map(|()| kernel)
}

/// A control scalar that is set, and is no iterator, becomes a variable.
fn demote_set_controls(kernel: &mut Kernel) {
    let (mut set, mut iterators) = (Vec::new(), Vec::new());
    kernel.walk(|statement| match &statement.kind {
        StatementKind::Set(control, _) => set.push(*control),
        StatementKind::For(header) => iterators.push(header.iterator),
        _ => {}
    });
    let mut variables: HashMap<ControlId, VariableId> = HashMap::new();
    for id in set.into_iter().filter(|id| !iterators.contains(id)) {
        variables.entry(id).or_insert_with(|| {
            let control = kernel[id].clone();
            let mut variable = Variable::new(
                kernel.fresh_name(&control.name),
                control.ty,
                Vec::new(),
                Scope::Local,
            );
            (variable.type_name, variable.visible_after, variable.span) =
                (control.type_name, control.visible_after, control.span);
            let site = if control.declared_outside { Site::Shared } else { Site::Inside };
            variable.declaration =
                Some(Declaration::new(vec![control.name], control.ty, Vec::new(), site));
            kernel.variables.push(variable);
            VariableId(kernel.variables.len() - 1)
        });
    }
    let mut load = |part: &mut Expr| {
        if let ExprKind::Control(control) = part.kind
            && let Some(&variable) = variables.get(&control)
        {
            part.kind = ExprKind::Load(Place::new(variable, Vec::new(), part.span));
        }
        false
    };
    for statement in &mut kernel.body {
        statement.rewrite(&mut load);
        statement.walk_mut(&mut |inner| {
            if let Some(pragma) = &mut inner.pragma {
                pragma.replace_operands(|operand| match operand {
                    Operand::Control(id) if variables.contains_key(&id) => {
                        vec![Operand::Variable(variables[&id])]
                    }
                    _ => vec![operand],
                });
            }
            if let StatementKind::Set(control, value) = &inner.kind
                && let Some(&variable) = variables.get(control)
            {
                let target = Place::new(variable, Vec::new(), inner.span);
                let assign = ExprKind::Assign { target, op: None, value: Box::new(value.clone()) };
                inner.kind = StatementKind::Operation(Expr::new(assign, value.ty, inner.span));
            }
        });
    }
    if let Some(result) = &mut kernel.surroundings.result {
        result.rewrite(&mut load);
    }
}

/// A variable like `like`, with a name and a declaration of its own.
pub fn twin(kernel: &mut Kernel, like: VariableId) -> VariableId {
    let mut twin = kernel[like].clone();
    twin.name = kernel.fresh_name(&twin.name);
    (twin.declaration, twin.set_before, twin.visible_after) = (None, false, false);
    if twin.extents.is_empty() {
        (twin.scope, twin.attributes) = (Scope::Local, twin.attributes.of_elements());
    }
    kernel.variables.push(twin);
    VariableId(kernel.variables.len() - 1)
}

/// Each inlined copy of a local becomes a variable of its own.
fn split_declarations(kernel: &mut Kernel, body: &mut [Statement], seen: &mut Vec<bool>) {
    for position in 0..body.len() {
        if let StatementKind::Declare(variable) = body[position].kind
            && std::mem::replace(&mut seen[variable.0], true)
            && !kernel[variable].visible_after
        {
            let own = twin(kernel, variable);
            seen.push(true);
            body[position..].iter_mut().for_each(|statement| statement.redirect(variable, own));
        }
        body[position]
            .bodies_mut()
            .into_iter()
            .for_each(|inner| split_declarations(kernel, inner, seen));
    }
}

fn require_open(kernel: &Kernel, part: &Expr, open: &[ControlId]) -> Result<(), Refusal> {
    match part.kind {
        ExprKind::Control(control) if !open.contains(&control) => Err(refusal(
            format!("the iterator `{}` is used outside its loop", kernel[control].name),
            part.span,
        )
        .with_help("give that use a variable of its own")),
        _ => Ok(()),
    }
}

fn require_enclosed(
    kernel: &Kernel,
    body: &[Statement],
    open: &mut Vec<ControlId>,
) -> Result<(), Refusal> {
    for statement in body {
        let depth = open.len();
        let mut fault = Ok(());
        for (position, expr) in statement.expressions().enumerate() {
            if let (StatementKind::For(header), 1) = (&statement.kind, position) {
                open.push(header.iterator);
            }
            expr.walk(&mut |part| fault = fault.clone().and(require_open(kernel, part, open)));
        }
        fault?;
        statement
            .children()
            .try_for_each(|child| require_enclosed(kernel, std::slice::from_ref(child), open))?;
        open.truncate(depth);
    }
    Ok(())
}
