//! The members of a union, as views of one storage.

use highwater_model::{Expr, Overlay, Site, Span, Type};

use super::objects::{NodeId, Object};
use super::pointers::Pointer;
use super::types::{CType, Shape};
use super::{Lowering, Result, refuse};
use crate::make;

impl Lowering<'_, '_> {
    /// Members of one element type are views of the largest of them.
    pub(super) fn union_member(
        &mut self,
        union: NodeId,
        subscripts: Vec<Expr>,
        id: usize,
        position: usize,
        span: Span,
    ) -> Result<Object> {
        let members = self.records[id].members.clone();
        if self.hints.veiled.contains(&self.nodes[union].home.token) {
            return self.member_of_veiled_union(
                union,
                subscripts,
                members[position].1.clone(),
                span,
            );
        }
        let holds_arrays = members.iter().all(|(name, ty)| {
            !name.is_empty() && ty.rank() > 0 && ty.innermost().as_number().is_some()
        });
        let whole = &self.nodes[union];
        let is_plain = subscripts.is_empty()
            && whole.home.table.is_none()
            && !whole.ty.is_volatile
            && !whole.ty.is_const;
        if holds_arrays && is_plain && !self.hints.joined.contains(&whole.home.token) {
            let bytes = self.natural_layout(&whole.ty).and_then(|it| it.0.try_into().ok());
            let overlay = Overlay::new(&whole.name, 0, bytes.unwrap_or(0));
            let member = self.member_node(union, position);
            self.nodes[member].overlay = Some(overlay);
            // A local has its variables already.
            if let Some(declaration) =
                self.leaf_variable(member).and_then(|id| self.done.kernel[id].declaration.as_mut())
            {
                declaration.overlay.clone_from(&self.nodes[member].overlay);
            }
            return Ok(Object::Stored(member, subscripts));
        }
        let ty = &members[position].1;
        let is_local = is_plain && whole.home.site == Site::Inside;
        if let Some(words) =
            self.words_of(id).filter(|_| is_local && self.hints.joined.contains(&whole.home.token))
        {
            return self.member_in_words(union, words, ty, span);
        }
        let alike = (0..members.len())
            .rev()
            .filter(|&other| members[other].1.innermost().matches(ty.innermost()));
        let largest = alike.max_by_key(|&other| {
            (self.natural_layout(&members[other].1), members[other].1.rank() == 1)
        });
        let largest = largest.unwrap_or(position);
        // The member with the smallest elements can stand under all others.
        let size = |at: usize| {
            members[at].1.innermost().as_number().map(|it| (it.bytes(), !make::is_integer(it)))
        };
        let finest = (0..members.len())
            .min_by_key(|&at| (size(at), std::cmp::Reverse(self.natural_layout(&members[at].1))));
        let covers = |&at: &usize| {
            size(at).is_some()
                && members.iter().all(|other| {
                    self.natural_layout(&other.1).map(|it| it.0)
                        <= self.natural_layout(&members[at].1).map(|it| it.0)
                })
        };
        let is_mixed = members.iter().any(|other| !other.1.innermost().matches(ty.innermost()));
        let is_used_otherwise = self.hints.joined.contains(&self.nodes[union].home.token);
        let largest =
            finest.filter(|it| is_mixed && is_used_otherwise && covers(it)).unwrap_or(largest);
        let active = *self.nodes[union].active.get_or_insert(largest);
        if active != largest {
            let leaves = self.leaves(union, span)?;
            let hints = match is_used_otherwise
                && leaves.iter().all(|&it| self.nodes[it].ty.as_number().is_some())
            {
                true => &mut self.hints.veiled,
                false => &mut self.hints.joined,
            };
            hints.insert(self.nodes[union].home.token);
            let (name, first, second) =
                (&self.nodes[union].name, members[active].0, members[position].0);
            return refuse(
                format!(
                    "the union `{name}` is used both as `{first}` and as `{second}`, whose element types differ"
                ),
                span,
                "declare them as separate variables, and convert between them with a cast or with shifts",
            );
        }
        let storage = Object::Stored(self.member_node(union, largest), subscripts);
        if largest == position {
            return Ok(storage);
        }
        self.respelled += 1;
        let whole = self.address(storage, span)?;
        let view = self.reinterpret(whole, ty.clone(), span)?;
        self.dereference(view, span)
    }

    /// An array of words that can stand under a union of numbers and of structs of such words.
    fn words_of(&self, union: usize) -> Option<CType> {
        let members = &self.records[union].members;
        let fields = |ty: &CType| match ty.shape {
            Shape::Record(id) if !self.records[id].is_union && !self.records[id].is_irregular => {
                Some(&self.records[id].members)
            }
            _ => None,
        };
        let first = members.iter().find_map(|(_, ty)| fields(ty))?;
        let (word, count) = (first.first()?.1.as_number()?.bytes(), first.len());
        let is_word = |ty: &CType| {
            ty.as_number().is_some_and(|it| matches!(it, Type::Int { .. }) && it.bytes() == word)
        };
        let fits = |(_, ty): &(&str, CType)| match fields(ty) {
            Some(all) => all.len() == count && all.iter().all(|(_, field)| is_word(field)),
            None => ty.as_number().is_some_and(|it| it.bytes() as usize == word as usize * count),
        };
        let word = CType::number(Type::Int { bits: u8::try_from(8 * word).ok()?, signed: false });
        members
            .iter()
            .all(fits)
            .then(|| word.array_of(Some(make::int(count as i128, Type::INT, Span::default()))))
    }

    /// The member of type `ty` of a local union that is stored as `words`.
    fn member_in_words(
        &mut self,
        union: NodeId,
        words: CType,
        ty: &CType,
        span: Span,
    ) -> Result<Object> {
        const WORDS: usize = usize::MAX;
        if !self.nodes[union].children.contains_key(&WORDS) {
            let array = self.add_node(self.nodes[union].with_type(words));
            self.nodes[union].children.insert(WORDS, array);
        }
        let first =
            self.decay(Object::Stored(self.nodes[union].children[&WORDS], Vec::new()), span)?;
        match ty.shape {
            Shape::Record(_) => Ok(Object::Punned(first, ty.clone())),
            _ => self.dereference(Pointer { pointee: ty.clone(), ..first }, span),
        }
    }
}
