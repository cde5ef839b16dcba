//! The functions of isl's AST generator, which `isl-rs` does not bind, under sound signatures.
//!
//! A function is marked safe only if every argument that its types admit is valid: a reference to
//! the right kind of object, or an integer that isl checks. isl answers a question that does not
//! fit a node, such as the body of an `if`, with a null, which is `None` here.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int};
use std::marker::{PhantomData, PhantomPinned};
use std::ops::Deref;
use std::ptr::NonNull;

use isl_rs::{UnionMap, Val};

use super::Context;
use crate::{Error, Result};

/// A kind of isl's objects.
pub trait Object {
    const FREE: unsafe extern "C" fn(*mut Self) -> *mut Self;
}

/// Each kind is opaque, changes behind a shared reference, and cannot leave its thread.
macro_rules! objects {
    ($($kind:ident: $free:ident,)*) => {$(
        #[repr(C)]
        pub struct $kind(UnsafeCell<[u8; 0]>, PhantomData<(*mut u8, PhantomPinned)>);

        unsafe extern "C" {
            fn $free(object: *mut $kind) -> *mut $kind;
        }

        impl Object for $kind {
            const FREE: unsafe extern "C" fn(*mut Self) -> *mut Self = $free;
        }
    )*};
}

objects! {
    Node: isl_ast_node_free,
    NodeList: isl_ast_node_list_free,
    Expr: isl_ast_expr_free,
    Id: isl_id_free,
    Build: isl_ast_build_free,
}

/// An object that isl has handed over. It lives no longer than what it came from, and so no
/// longer than its context.
#[repr(transparent)]
pub struct Owned<'a, T: Object>(NonNull<T>, PhantomData<&'a T>);

impl<T: Object> Deref for Owned<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: only isl makes an `Owned`, of a live object, and that is freed only on drop.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Object> Drop for Owned<'_, T> {
    fn drop(&mut self) {
        // SAFETY: this is the one owner, and `FREE` is for its kind.
        unsafe { T::FREE(self.0.as_ptr()) };
    }
}

unsafe extern "C" {
    pub safe fn isl_ast_node_get_type(node: &Node) -> c_int;
    pub safe fn isl_ast_node_for_get_iterator(node: &Node) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_node_for_get_init(node: &Node) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_node_for_get_cond(node: &Node) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_node_for_get_inc(node: &Node) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_node_for_get_body(node: &Node) -> Option<Owned<'_, Node>>;
    pub safe fn isl_ast_node_if_get_cond(node: &Node) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_node_if_get_then_node(node: &Node) -> Option<Owned<'_, Node>>;
    pub safe fn isl_ast_node_if_has_else_node(node: &Node) -> c_int;
    pub safe fn isl_ast_node_if_get_else_node(node: &Node) -> Option<Owned<'_, Node>>;
    pub safe fn isl_ast_node_block_get_children(node: &Node) -> Option<Owned<'_, NodeList>>;
    pub safe fn isl_ast_node_user_get_expr(node: &Node) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_node_list_size(list: &NodeList) -> c_int;
    pub safe fn isl_ast_node_list_get_at(list: &NodeList, index: c_int) -> Option<Owned<'_, Node>>;
    pub safe fn isl_ast_expr_get_type(expr: &Expr) -> c_int;
    pub safe fn isl_ast_expr_op_get_type(expr: &Expr) -> c_int;
    pub safe fn isl_ast_expr_op_get_n_arg(expr: &Expr) -> c_int;
    pub safe fn isl_ast_expr_op_get_arg(expr: &Expr, index: c_int) -> Option<Owned<'_, Expr>>;
    pub safe fn isl_ast_expr_id_get_id(expr: &Expr) -> Option<Owned<'_, Id>>;
    safe fn isl_ast_expr_int_get_val(expr: &Expr) -> usize;
    safe fn isl_id_get_name(id: &Id) -> *const c_char;

    // These take objects of `isl-rs`, which are bare addresses.
    fn isl_options_set_ast_build_scale_strides(context: usize, value: c_int) -> c_int;
    fn isl_options_set_ast_build_atomic_upper_bound(context: usize, value: c_int) -> c_int;
    fn isl_ast_build_from_context<'c>(known: usize) -> Option<Owned<'c, Build>>;
    fn isl_ast_build_set_options<'c>(
        build: Option<Owned<'c, Build>>,
        options: usize,
    ) -> Option<Owned<'c, Build>>;
    fn isl_ast_build_node_from_schedule_map<'c>(
        build: Option<&Build>,
        schedule: usize,
    ) -> Option<Owned<'c, Node>>;
}

/// isl gives a null for a question that fits only when it has run out of work.
pub fn present<T>(object: Option<T>) -> Result<T> {
    object.ok_or(Error::WorkLimit)
}

/// The loops that run `schedule` for the parameters in `known`. All three objects are of `context`.
pub fn build(
    context: &Context,
    mut known: isl_rs::Set,
    mut options: UnionMap,
    mut schedule: UnionMap,
) -> Result<Owned<'_, Node>> {
    (known.should_free_on_drop, options.should_free_on_drop, schedule.should_free_on_drop) =
        (false, false, false);
    // SAFETY: the context is live. isl takes the three objects, which are no longer freed here,
    // and passes a null on.
    let root = unsafe {
        isl_options_set_ast_build_scale_strides(context.raw.ptr, 0);
        isl_options_set_ast_build_atomic_upper_bound(context.raw.ptr, 1);
        let build = isl_ast_build_set_options(isl_ast_build_from_context(known.ptr), options.ptr);
        isl_ast_build_node_from_schedule_map(build.as_deref(), schedule.ptr)
    };
    root.ok_or_else(|| match context.raw.last_error() {
        isl_rs::Error::Quota | isl_rs::Error::None_ => Error::WorkLimit,
        _ => Error::Isl(context.raw.last_error_msg().to_owned()),
    })
}

impl Id {
    pub fn name(&self) -> Option<&str> {
        let name = NonNull::new(isl_id_get_name(self).cast_mut())?;
        // SAFETY: a name is a C string that lives as long as its identifier.
        unsafe { CStr::from_ptr(name.as_ptr()) }.to_str().ok()
    }
}

impl Expr {
    /// Its value, if it is an integer.
    pub fn integer(&self, context: &Context) -> Result<i128> {
        let ptr = present(Some(isl_ast_expr_int_get_val(self)).filter(|&ptr| ptr != 0))?;
        context.integer(Val { ptr, should_free_on_drop: true })
    }
}
