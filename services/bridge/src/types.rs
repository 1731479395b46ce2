//! What a bridge records of the types that it lists, for a client in another language.

/// Which way a listed type travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Fact,
    Intent,
    Reply,
}

/// Records that a bridge lists `T`. A typed bridge can do so only if `T` derives `ts_rs::TS`.
#[diagnostic::on_unimplemented(
    message = "a typed bridge cannot describe `{T}`",
    note = "add `#[derive(ts_rs::TS)]` to it"
)]
pub trait Describe<T> {
    #[doc(hidden)]
    fn describe(&mut self, role: Role, name: &'static str);
}

/// The default for a bridge: it records nothing, so it can list any type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Untyped;

impl<T> Describe<T> for Untyped {
    fn describe(&mut self, _: Role, _: &'static str) {}
}
