//! `Topic`, `Hook` and `Milestone`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, LitStr, Member, Result};

use crate::declaration::{self, check_topic_name, implement};
use crate::fields;

const EXAMPLE: &str = "Family.Name";
const OPTIONS: &str = "only a hook takes options, and those are `required` and `shown`";

pub(crate) fn topic(input: &DeriveInput) -> Result<TokenStream> {
    let name = name_without_options(input, "topic")?;
    let check = check_topic_name(&name);
    let items = shared_items(input, &name, marked_session(input)?)?;
    let never_scoped = marked_scope(input)?.is_none();
    let items = quote! { #items const NEVER_SCOPED: bool = #never_scoped; };
    let topic = implement(input, quote!(::playkernel::Topic), items);
    let entry = scoped_type_entry(input)?;
    Ok(quote! { #check #topic #entry })
}

pub(crate) fn hook(input: &DeriveInput) -> Result<TokenStream> {
    let mut options = TokenStream::new();
    let name = declaration::read(input, "hook", EXAMPLE, |word, _| {
        options.extend(match word.to_string().as_str() {
            "required" => quote! { const REQUIRED: bool = true; },
            "shown" => quote! {
                fn shown(&self) -> ::core::option::Option<&dyn ::core::fmt::Debug> {
                    ::core::option::Option::Some(self)
                }
            },
            _ => return Err(Error::new(word.span(), OPTIONS)),
        });
        Ok(())
    })?;
    let check = check_topic_name(&name);
    let items = shared_items(input, &name, marked_session(input)?)?;
    let hook = implement(input, quote!(::playkernel::Hook), quote! { #items #options });
    Ok(quote! { #check #hook })
}

pub(crate) fn milestone(input: &DeriveInput) -> Result<TokenStream> {
    let session = milestones_session(input)?;
    let name = name_without_options(input, "milestone")?;
    let check = check_topic_name(&name);
    let items = shared_items(input, &name, Some(session.clone()))?;
    let topic = implement(input, quote!(::playkernel::Topic), quote! { #items const RESERVED: bool = true; });
    let session = quote! {
        fn session(&self) -> ::playkernel::SessionId {
            self.#session
        }
    };
    let milestone = implement(input, quote!(::playkernel::Milestone), session);
    let entry = scoped_type_entry(input)?;
    Ok(quote! { #check #topic #milestone #entry })
}

fn name_without_options(input: &DeriveInput, attribute: &str) -> Result<LitStr> {
    declaration::read(input, attribute, EXAMPLE, |word, _| Err(Error::new(word.span(), OPTIONS)))
}

/// The `NAME`, `scope` and `session_key` that topics and hooks both have.
fn shared_items(input: &DeriveInput, name: &LitStr, session: Option<Member>) -> Result<TokenStream> {
    let mut items = quote! { const NAME: &'static str = #name; };
    if let Some(member) = marked_scope(input)? {
        items.extend(quote! {
            #[inline]
            fn scope(&self) -> ::core::option::Option<::playkernel::ScopeId> {
                ::core::convert::Into::into(self.#member)
            }
        });
    }
    if lacks_scope(input)? {
        items.extend(quote! { const LACKS_SCOPE: bool = true; });
    }
    if let Some(member) = session {
        items.extend(quote! {
            fn session_key(&self) -> ::core::option::Option<::playkernel::ext::Owner> {
                let session = ::core::option::Option::<::playkernel::SessionId>::from(self.#member);
                session.map(::playkernel::SessionId::owner)
            }
        });
    }
    Ok(items)
}

/// Whether a struct names a session or a scope, and yet has no `#[scope]`.
fn lacks_scope(input: &DeriveInput) -> Result<bool> {
    let Data::Struct(data) = &input.data else { return Ok(false) };
    let is_id = |field| fields::has_type(field, "SessionId") || fields::has_type(field, "ScopeId");
    let has_id = marked_session(input)?.is_some() || data.fields.iter().any(is_id);
    Ok(has_id && marked_scope(input)?.is_none())
}

/// Lets the Bus find the scope of a fact that is published by name. A generic type has no one entry to give.
fn scoped_type_entry(input: &DeriveInput) -> Result<TokenStream> {
    if marked_scope(input)?.is_none() || !input.generics.params.is_empty() {
        return Ok(TokenStream::new());
    }
    let ident = &input.ident;
    Ok(quote! { ::playkernel::ext::submit! { ::playkernel::ext::ScopedType::of::<#ident>() } })
}

fn marked_scope(input: &DeriveInput) -> Result<Option<Member>> {
    fields::only(input, |field| fields::is_marked(field, "scope"), "only one field can be the `#[scope]`")
}

fn marked_session(input: &DeriveInput) -> Result<Option<Member>> {
    fields::only(input, |field| fields::is_marked(field, "session"), "only one field can be the `#[session]`")
}

fn milestones_session(input: &DeriveInput) -> Result<Member> {
    if let Some(member) = marked_session(input)? {
        return Ok(member);
    }
    let ambiguous = "mark the field of the session that reaches this with `#[session]`";
    let member = fields::only(input, |field| fields::has_type(field, "SessionId"), ambiguous)?;
    member.ok_or_else(|| Error::new(input.ident.span(), "a milestone needs a `SessionId` field"))
}
