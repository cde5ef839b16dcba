//! Walks a skeleton and builds its affine view.

use highwater_math::{Affine, Interval, Var};

use super::context::Context;
use super::translate::{Translator, not_affine, type_range};
use super::value::Value;
use super::{Access, AffineKernel, Condition, Loop, Node, Operation};
use crate::skeleton::{self, Predicate, REPEATS, Skeleton, Step, Subscript};
use crate::{Cause, Expr, Refusal, SizeId, SizeRange, Span};

/// The cases of an access's subscripts multiply.
const MAX_CASES: usize = 1024;

type Result<T> = std::result::Result<T, Refusal>;

pub(super) fn derive(skeleton: &Skeleton<'_>) -> Result<AffineKernel> {
    let kernel = skeleton.kernel;
    let parameters: Vec<_> =
        (0..kernel.sizes.len()).map(SizeId).filter(|&size| kernel[size].value.is_none()).collect();
    let mut context = Context::default();
    for &size in &parameters {
        context.add_variable(type_range(kernel[size].ty));
    }
    let mut translator =
        Translator { kernel, context, parameters, iterators: Vec::new(), unproved: None };
    let mut premise = Condition::TRUE;
    if let Some(test) = kernel.valid_when().filter(|_| !translator.parameters.is_empty()) {
        // The ranges come first, since the test itself converts the sizes.
        for (at, &size) in translator.parameters.clone().iter().enumerate() {
            let Some(SizeRange { least, most, .. }) = kernel[size].range else { continue };
            let value = Affine::var(Var(at));
            let ends = [value.clone().offset(-least)?, value.times(-1)?.offset(most)?];
            premise = ends
                .into_iter()
                .fold(premise, |all, end| all.and(translator.context.non_negative(end)));
        }
        translator.context.assume(&premise);
        premise = premise.and(translator.predicate(&Predicate::possibly(kernel, &test, true))?);
        translator.context.assume(&premise);
    }
    let mut extents = Vec::with_capacity(kernel.variables.len());
    for variable in &kernel.variables {
        let own = variable
            .extents
            .iter()
            .map(|extent| extent.as_ref().map(|extent| translator.extent(extent)).transpose());
        extents.push(own.collect::<Result<_>>()?);
    }
    let mut derivation = Derivation { translator, extents };
    let mut body = derivation.body(&skeleton.body)?;
    if premise != Condition::TRUE {
        body = vec![Node::Guard(premise.clone(), body)];
    }
    let Derivation { translator, extents } = derivation;
    Ok(AffineKernel {
        parameters: translator.parameters,
        extents,
        doubts: skeleton.doubts.clone(),
        premise,
        body,
    })
}

impl Translator<'_> {
    fn extent(&mut self, extent: &Expr) -> Result<Affine> {
        match self.value(extent)? {
            Value::Form(form) => Ok(form),
            _ => Err(not_affine("this extent", extent.span)),
        }
    }
}

struct Derivation<'k> {
    translator: Translator<'k>,
    extents: Vec<Vec<Option<Affine>>>,
}

impl Derivation<'_> {
    fn body(&mut self, steps: &[Step<'_>]) -> Result<Vec<Node>> {
        let mut nodes = Vec::with_capacity(steps.len());
        for step in steps {
            let (mark, iterators) =
                (self.translator.context.mark(), self.translator.iterators.len());
            self.step(step, &mut nodes)?;
            self.translator.context.restore(mark);
            self.translator.iterators.truncate(iterators);
        }
        Ok(nodes)
    }

    fn step(&mut self, step: &Step<'_>, nodes: &mut Vec<Node>) -> Result<()> {
        match *step {
            Step::Operation(span, ref own) => {
                let mut accesses = Vec::with_capacity(own.len());
                own.iter().try_for_each(|access| self.access(access, &mut accesses))?;
                nodes.push(Node::Operation(Operation { span, accesses }));
            }
            Step::For(span, header, ref body) => {
                let (start, domain) = self.translator.enter_loop(header, span)?;
                if domain.as_constant() != Some(false) {
                    let (iterator, step, body) =
                        (Some(header.iterator), header.step, self.body(body)?);
                    nodes.push(Node::Loop(Loop { iterator, start, step, domain, span, body }));
                }
            }
            Step::Repeat(span, ref body) => nodes.push(self.repeat(span, body)?),
            Step::If(ref predicate, ref then, ref otherwise) => {
                let condition = self.translator.predicate(predicate)?;
                let negation = (!otherwise.is_empty()).then(|| condition.negated()).transpose()?;
                self.guard(condition, then, nodes)?;
                self.guard(negation.unwrap_or(Condition::FALSE), otherwise, nodes)?;
            }
            Step::Block(_, ref body) => nodes.append(&mut self.body(body)?),
            Step::Set(..) => {}
            Step::While(_, condition, _)
                if condition.constant(self.translator.kernel) == Some(0) => {}
            Step::While(span, ..) => {
                return Err(not_affine("a loop with no counted iterator", span));
            }
            Step::Endless(span) => return Err(Refusal::endless_loop(span)),
            Step::Exit(span, _) => return Err(not_affine("this jump", span)),
        }
        Ok(())
    }

    fn repeat(&mut self, span: Span, body: &[Step<'_>]) -> Result<Node> {
        let pass = Affine::var(self.translator.context.add_variable(Interval::new(0, REPEATS - 1)));
        let left = Affine::constant(REPEATS - 1).minus(&pass)?;
        let domain = Condition::NonNegative(pass).and(Condition::NonNegative(left));
        let (start, body) = (Some(Affine::default()), self.body(body)?);
        Ok(Node::Loop(Loop { iterator: None, start, step: 1, domain, span, body }))
    }

    fn guard(
        &mut self,
        condition: Condition,
        steps: &[Step<'_>],
        nodes: &mut Vec<Node>,
    ) -> Result<()> {
        if steps.is_empty() || condition.as_constant() == Some(false) {
            return Ok(());
        }
        let mark = self.translator.context.mark();
        self.translator.context.assume(&condition);
        let mut body = self.body(steps)?;
        self.translator.context.restore(mark);
        match condition.as_constant() {
            Some(_) => nodes.append(&mut body),
            None => nodes.push(Node::Guard(condition, body)),
        }
        Ok(())
    }

    fn access(&mut self, access: &skeleton::Access<'_>, accesses: &mut Vec<Access>) -> Result<()> {
        let guard = self.translator.predicate(&access.guard)?;
        if guard.as_constant() == Some(false) {
            return Ok(());
        }
        let mark = self.translator.context.mark();
        self.translator.context.assume(&guard);
        let (mut cases, mut free_variables) = (vec![(guard, Vec::new())], 0);
        for (dimension, subscript) in access.subscripts.iter().enumerate() {
            let own = match subscript {
                Subscript::Exact(index) => match self.translator.value(index)? {
                    Value::Form(form) => {
                        cases.iter_mut().for_each(|(_, forms)| forms.push(form.clone()));
                        continue;
                    }
                    value => value.cases(&self.translator.context)?,
                },
                Subscript::Spread { base, offsets } => {
                    free_variables += 1;
                    let extent = self.extents[access.variable.0][dimension].clone();
                    vec![self.spread(base, *offsets, extent)?]
                }
            };
            if cases.len() * own.len() > MAX_CASES {
                let message = format!("this access has more than {MAX_CASES} affine cases");
                return Err(Refusal::new(Cause::Limit, message, access.span));
            }
            let pairs = cases.iter().flat_map(|case| own.iter().map(move |own| (case, own)));
            cases = pairs
                .map(|((guard, forms), (own, form))| {
                    (
                        guard.clone().and(own.clone()),
                        [forms.as_slice(), std::slice::from_ref(form)].concat(),
                    )
                })
                .collect();
        }
        for (guard, subscripts) in cases {
            let extents = &self.extents[access.variable.0];
            let proved_in_bounds = self.translator.assuming(&guard, |translator| {
                subscripts.iter().zip(extents).all(|(index, extent)| {
                    extent
                        .as_ref()
                        .is_none_or(|extent| is_within(&translator.context, index, extent))
                })
            });
            let skeleton::Access { variable, kind, doubt, span, .. } = *access;
            accesses.push(Access {
                variable,
                kind,
                doubt,
                free_variables,
                guard,
                subscripts,
                proved_in_bounds,
                span,
            });
        }
        self.translator.context.restore(mark);
        Ok(())
    }

    /// A new variable, and the condition that it is one of the indices that a subscript may take.
    fn spread(
        &mut self,
        base: &[(&Expr, i128)],
        offsets: Interval,
        extent: Option<Affine>,
    ) -> Result<(Condition, Affine)> {
        let index = Affine::var(self.translator.context.add_variable(Interval::default()));
        let mut condition = Condition::TRUE;
        if let Some(extent) = &extent {
            let room = extent.minus(&index)?.offset(-1)?;
            condition = Condition::NonNegative(index.clone()).and(Condition::NonNegative(room));
        }
        // The offsets of a full-width integer restrict nothing, and need no affine base.
        if extent.is_none() || offsets.width() < 1 << 32 {
            let mut offset = Value::Form(index.clone());
            for (term, factor) in base {
                offset = offset.plus_times(&self.translator.value(term)?, -factor)?;
            }
            self.translator.context.assume(&condition);
            for (sign, least) in [(1, offsets.low), (-1, offsets.times(-1).low)] {
                if let Some(least) = least {
                    condition = condition
                        .and(offset.times(sign)?.at_least(least, &self.translator.context)?);
                }
            }
        }
        Ok((condition, index))
    }
}

fn is_within(context: &Context, index: &Affine, extent: &Affine) -> bool {
    let (indices, extents) = (context.rough_range(index), context.rough_range(extent));
    indices.low >= Some(0)
        && indices.high.zip(extents.low).is_some_and(|(index, extent)| index < extent)
}
