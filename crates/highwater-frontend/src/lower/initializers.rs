//! Matches the items of an initialiser with the parts of its object.

use std::iter::Peekable;
use std::slice::Iter;

use highwater_model::{Span, Type};

use super::assignments::Source;
use super::expressions::Value;
use super::objects::{NodeId, Object};
use super::types::{CType, Shape};
use super::{Lowering, Result, invalid};
use crate::make;
use crate::syntax::ast::{self, Designator, ExprKind, Initializer};

type Item<'a> = (Vec<Designator<'a>>, Initializer<'a>);

/// What one part of an object is initialised with.
#[derive(Clone, Copy)]
pub enum Initial<'s, 'a> {
    Expr(&'s ast::Expr<'a>),
    Character(u8),
}

/// The parts that an initialiser names, each with the indices and member positions that lead to it.
pub type Entries<'s, 'a> = Vec<(Vec<usize>, Initial<'s, 'a>)>;

struct Walk<'s, 'a> {
    path: Vec<usize>,
    entries: Entries<'s, 'a>,
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn entries<'s>(
        &mut self,
        ty: &CType,
        initializer: &'s Initializer<'a>,
    ) -> Result<Entries<'s, 'a>> {
        let mut walk = Walk { path: Vec::new(), entries: Vec::new() };
        self.whole(ty, initializer, &mut walk)?;
        Ok(walk.entries)
    }

    /// `ty` with the extent that its initialiser gives it.
    pub(super) fn completed_type(
        &mut self,
        ty: CType,
        initializer: &Initializer<'a>,
    ) -> Result<CType> {
        let Shape::Array(element, None) = &ty.shape else { return Ok(ty) };
        let entries = self.entries(&ty, initializer)?;
        let length =
            entries.iter().filter_map(|(path, _)| path.first()).max().map_or(0, |last| last + 1);
        Ok((**element).clone().array_of(Some(make::int(
            length as i128,
            Type::INT,
            Span::default(),
        ))))
    }

    /// How many parts `ty` has, or `None` if it is neither an array nor a struct.
    fn part_count(&mut self, ty: &CType) -> Result<Option<usize>> {
        Ok(match &ty.shape {
            Shape::Array(_, Some(extent)) => {
                Some(usize::try_from(self.required_value(extent)?).unwrap_or(usize::MAX))
            }
            Shape::Array(_, None) => Some(usize::MAX),
            Shape::Record(id) if self.records[*id].is_union => Some(1),
            Shape::Record(id) => Some(self.records[*id].members.len()),
            _ => None,
        })
    }

    pub(super) fn part_type(&self, ty: &CType, position: usize) -> CType {
        match &ty.shape {
            Shape::Array(element, _) => (**element).clone(),
            Shape::Record(id) => self.records[*id].members[position].1.clone(),
            _ => ty.clone(),
        }
    }

    fn whole<'s>(
        &mut self,
        ty: &CType,
        initializer: &'s Initializer<'a>,
        walk: &mut Walk<'s, 'a>,
    ) -> Result<()> {
        match initializer {
            Initializer::Value(text) if is_string_for(ty, text) => {
                let count = self.part_count(ty)?.unwrap_or(0);
                for (index, byte) in self
                    .string_bytes(text.without_parentheses().tokens)?
                    .into_iter()
                    .enumerate()
                    .take(count)
                {
                    walk.entries
                        .push(([&walk.path[..], &[index]].concat(), Initial::Character(byte)));
                }
            }
            Initializer::Value(value) => {
                walk.entries.push((walk.path.clone(), Initial::Expr(value)))
            }
            Initializer::List(items) => match &items[..] {
                [(_, only @ Initializer::Value(text))] if is_string_for(ty, text) => {
                    self.whole(ty, only, walk)?
                }
                [(_, first), ..] if self.part_count(ty)?.is_none() => {
                    self.whole(ty, first, walk)?
                }
                _ => self.braced(ty, &mut items.iter().peekable(), walk)?,
            },
        }
        Ok(())
    }

    fn braced<'s>(
        &mut self,
        ty: &CType,
        items: &mut Peekable<Iter<'s, Item<'a>>>,
        walk: &mut Walk<'s, 'a>,
    ) -> Result<()> {
        self.continue_from(ty, 0, items, walk)?;
        while let Some((designators, initializer)) = items.next() {
            // A compiler drops an item that has no place, with a warning.
            if !designators.is_empty() {
                let mut route = Vec::new();
                let mut inner = ty.clone();
                for designator in designators {
                    for position in self.designated(&inner, designator)? {
                        route.push(position);
                        inner = self.part_type(&inner, position);
                    }
                }
                self.along(ty, &route, initializer, items, walk)?;
            }
        }
        Ok(())
    }

    fn designated(&mut self, ty: &CType, designator: &Designator<'a>) -> Result<Vec<usize>> {
        let route = match designator {
            Designator::Member(name) => self.find_member(ty, name).map(|(route, _)| route),
            Designator::Index(index) => {
                let index = self.integer(index)?;
                let (index, count) =
                    (usize::try_from(self.required_value(&index)?).ok(), self.part_count(ty)?);
                index.filter(|&index| ty.rank() > 0 && Some(index) < count).map(|index| vec![index])
            }
        };
        route.map_or_else(
            || {
                invalid(
                    "this initialiser names a part that its object does not have",
                    self.span(self.frame.expression),
                )
            },
            Ok,
        )
    }

    /// Initialises the part at `route` with `first`, and those after it with the next items.
    fn along<'s>(
        &mut self,
        ty: &CType,
        route: &[usize],
        first: &'s Initializer<'a>,
        items: &mut Peekable<Iter<'s, Item<'a>>>,
        walk: &mut Walk<'s, 'a>,
    ) -> Result<()> {
        let (position, rest) = match (route.split_first(), first) {
            (Some((&position, rest)), _) => (position, rest),
            (None, Initializer::Value(value)) if self.has_elided_braces(ty, value)? => (0, route),
            (None, _) => return self.whole(ty, first, walk),
        };
        walk.path.push(position);
        self.along(&self.part_type(ty, position), rest, first, items, walk)?;
        walk.path.pop();
        self.continue_from(ty, position + 1, items, walk)
    }

    fn continue_from<'s>(
        &mut self,
        ty: &CType,
        first: usize,
        items: &mut Peekable<Iter<'s, Item<'a>>>,
        walk: &mut Walk<'s, 'a>,
    ) -> Result<()> {
        for position in first..self.part_count(ty)?.unwrap_or(0) {
            let Some((_, initializer)) = items.next_if(|(designators, _)| designators.is_empty())
            else {
                break;
            };
            walk.path.push(position);
            self.along(&self.part_type(ty, position), &[], initializer, items, walk)?;
            walk.path.pop();
        }
        Ok(())
    }

    fn has_elided_braces(&mut self, ty: &CType, value: &ast::Expr<'a>) -> Result<bool> {
        Ok(match ty.shape {
            Shape::Array(..) => !is_string_for(ty, value),
            Shape::Record(id) => {
                !self.records[id].members.is_empty() && !self.type_of(value)?.matches(ty)
            }
            _ => false,
        })
    }

    /// Emits the initialisation of a local. The items that may read data are one operation.
    pub(super) fn initialize(
        &mut self,
        node: NodeId,
        initializer: &Initializer<'a>,
        is_first: bool,
        span: Span,
    ) -> Result<()> {
        let (ty, whole) = (self.nodes[node].ty.clone(), Object::Stored(node, Vec::new()));
        let entries = self.entries(&ty, initializer)?;
        let (mut constants, first) = (Vec::new(), self.out.len());
        for (path, initial) in &entries {
            self.spend(span)?;
            let value = match initial {
                Initial::Expr(value) => self.value(value)?,
                Initial::Character(byte) => {
                    Value::Number(make::int((*byte).into(), Type::INT, span))
                }
            };
            let part = path
                .iter()
                .try_fold(whole.clone(), |outer, &position| self.part(outer, position, span))?;
            match &value {
                Value::Number(number) if !path.is_empty() && make::is_fixed(number) => {
                    constants.push((part, value))
                }
                _ => self.assign(part, value, is_first, span)?,
            }
        }
        self.merge_operations(first);
        constants
            .into_iter()
            .try_for_each(|(part, value)| self.assign(part, value, is_first, span))?;
        let mut paths: Vec<_> = entries.iter().map(|(path, _)| &path[..]).collect();
        paths.sort_unstable();
        if paths.windows(2).any(|pair| pair[1].starts_with(pair[0])) {
            return super::refuse(
                "this initialiser sets one part twice",
                span,
                "keep only the last value of each part",
            );
        }
        self.zero_the_rest(whole, &paths, is_first, span)
    }

    fn part(&mut self, whole: Object, position: usize, span: Span) -> Result<Object> {
        match self.object_type(&whole).shape {
            Shape::Array(..) => {
                self.element_at(whole, make::int(position as i128, Type::INT, span), span)
            }
            _ => self.member_at(whole, position, span),
        }
    }

    /// Sets the parts of `object` to zero that none of the sorted `paths` leads to.
    fn zero_the_rest(
        &mut self,
        object: Object,
        paths: &[&[usize]],
        is_first: bool,
        span: Span,
    ) -> Result<()> {
        let zero = || Source::Bytes(make::int(0, Type::INT, span));
        let ty = self.object_type(&object);
        match paths.first() {
            None => return self.copy(object, zero(), is_first, span),
            Some([]) => return Ok(()),
            Some(_) => {}
        }
        let is_union = matches!(ty.shape, Shape::Record(id) if self.records[id].is_union);
        let mut next = 0;
        let end = self.part_count(&ty)?.unwrap_or(0);
        for group in paths.chunk_by(|a, b| a[0] == b[0]).map(Some).chain([None]) {
            let position = group.map_or(end, |group| group[0][0]);
            if let (Shape::Array(_, Some(extent)), true) = (&ty.shape, next < position) {
                let limit = if group.is_some() {
                    make::int(position as i128, Type::INT, span)
                } else {
                    (**extent).clone()
                };
                let count = make::binary_with(
                    highwater_model::BinaryOp::Subtract,
                    make::convert(limit, make::OFFSET),
                    next as i128,
                );
                self.counted(count, false, span, |this, index| {
                    let index = make::add_offsets(index, make::int(next as i128, Type::INT, span));
                    this.element_at(object.clone(), index, span)
                        .and_then(|element| this.copy(element, zero(), is_first, span))
                })?;
            } else if !is_union {
                for skipped in next..position {
                    self.part(object.clone(), skipped, span)
                        .and_then(|part| self.copy(part, zero(), is_first, span))?;
                }
            }
            if let Some(group) = group {
                let rests: Vec<_> = group.iter().map(|path| &path[1..]).collect();
                self.part(object.clone(), position, span)
                    .and_then(|part| self.zero_the_rest(part, &rests, is_first, span))?;
            }
            next = position + 1;
        }
        Ok(())
    }
}

fn is_string_for(ty: &CType, value: &ast::Expr<'_>) -> bool {
    matches!(value.without_parentheses().kind, ExprKind::String)
        && matches!(&ty.shape, Shape::Array(element, _) if element.as_number().is_some())
}
