//! The derives behind `playkernel`'s `Topic`, `Hook` and `Milestone`. Use them through that crate.
#![forbid(unsafe_code)]

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{Data, DeriveInput, Error, Field, Ident, LitStr, Member, Result, Token, Type, parse_macro_input};

/// Makes a type a fact: `#[topic("Combat.Kill")]`. A field marked `#[scope]` names its scope, and one marked
/// `#[session]` tells the inspector whom it is about.
#[proc_macro_derive(Topic, attributes(topic, scope, session))]
pub fn derive_topic(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    named_impl(&input, "topic", quote!(Topic), None).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a type a question: `#[hook("Shop.MayBuy")]`, or `#[hook("Admin.MayBan", required)]`.
/// With `shown`, the inspector prints it. `#[scope]` and `#[session]` are as for a topic.
#[proc_macro_derive(Hook, attributes(hook, scope, session))]
pub fn derive_hook(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    named_impl(&input, "hook", quote!(Hook), None).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a type a once-per-session fact, and so a topic too: `#[milestone("Combat.FirstBlood")]`.
/// Its session is the field marked `#[session]`, or else its only `SessionId`.
#[proc_macro_derive(Milestone, attributes(milestone, session, scope))]
pub fn derive_milestone(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    milestone(&input).unwrap_or_else(Error::into_compile_error).into()
}

fn milestone(input: &DeriveInput) -> Result<TokenStream> {
    let session = match marked_session(input)? {
        Some(member) => member,
        None => only_field(input, is_session_id, "mark the field of the session that reaches this with `#[session]`")?
            .ok_or_else(|| Error::new(input.ident.span(), "a milestone needs a `SessionId` field"))?,
    };
    let topic = named_impl(input, "milestone", quote!(Topic), Some(session.clone()))?;
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #topic
        impl #generics ::playkernel::Milestone for #ident #arguments #bounds {
            fn session(&self) -> ::playkernel::SessionId {
                self.#session
            }
        }
    })
}

fn marked_session(input: &DeriveInput) -> Result<Option<Member>> {
    only_field(input, |field| is_marked(field, "session"), "only one field can be the `#[session]`")
}

/// Implements a trait that has a `NAME`, a `scope` and a `session_key`.
fn named_impl(
    input: &DeriveInput,
    attribute: &str,
    implemented: TokenStream,
    milestones_session: Option<Member>,
) -> Result<TokenStream> {
    let missing =
        || Error::new(input.ident.span(), format!("give this type its name: `#[{attribute}(\"Family.Name\")]`"));
    let found = input.attrs.iter().find(|found| found.path().is_ident(attribute)).ok_or_else(missing)?;
    let (name, options) = found.parse_args_with(|stream: ParseStream<'_>| arguments(stream, attribute))?;
    let reserved = milestones_session.is_some().then(|| quote! { const RESERVED: bool = true; });
    let session = milestones_session.or(marked_session(input)?).map(|member| {
        quote! {
            fn session_key(&self) -> ::core::option::Option<::playkernel::bus::Owner> {
                ::core::option::Option::<::playkernel::SessionId>::from(self.#member).map(::playkernel::SessionId::owner)
            }
        }
    });
    let scope = only_field(input, |field| is_marked(field, "scope"), "only one field can be the `#[scope]`")?;
    let scope = scope.map(|member| {
        quote! {
            #[inline]
            fn scope(&self) -> ::core::option::Option<::playkernel::ScopeId> {
                ::core::convert::Into::into(self.#member)
            }
        }
    });
    // The Bus owns the naming rules. This constant runs them early, and points the error at the name.
    let check = quote_spanned!(name.span()=> const _: () = ::playkernel::name::assert_valid(#name););
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #check
        impl #generics ::playkernel::#implemented for #ident #arguments #bounds {
            const NAME: &'static str = #name;
            #options
            #reserved
            #scope
            #session
        }
    })
}

/// The name, and the items that the options add.
fn arguments(stream: ParseStream<'_>, attribute: &str) -> Result<(LitStr, TokenStream)> {
    let name = stream.parse()?;
    stream.parse::<Option<Token![,]>>()?;
    let item = |word: Ident| match (attribute, &*word.to_string()) {
        ("hook", "required") => Ok(quote! { const REQUIRED: bool = true; }),
        ("hook", "shown") => Ok(quote! {
            fn shown(&self) -> ::core::option::Option<&dyn ::core::fmt::Debug> {
                ::core::option::Option::Some(self)
            }
        }),
        _ => Err(Error::new(word.span(), "only a hook takes options, and those are `required` and `shown`")),
    };
    Ok((name, stream.parse_terminated(|it| it.parse(), Token![,])?.into_iter().map(item).collect::<Result<_>>()?))
}

fn only_field(input: &DeriveInput, wanted: impl Fn(&Field) -> bool, ambiguous: &str) -> Result<Option<Member>> {
    let fields = match &input.data {
        Data::Struct(data) => &data.fields,
        Data::Enum(data) => {
            let misplaced = data.variants.iter().flat_map(|variant| &variant.fields).find(|field| wanted(field));
            let advice = "this must be a field of a struct; wrap the enum in one";
            return misplaced.map_or(Ok(None), |field| Err(Error::new_spanned(field, advice)));
        }
        Data::Union(_) => return Ok(None),
    };
    let mut matching = fields.iter().zip(fields.members()).filter(|(field, _)| wanted(field));
    match (matching.next(), matching.next()) {
        (_, Some((second, _))) => Err(Error::new_spanned(second, ambiguous)),
        (first, None) => Ok(first.map(|(_, member)| member)),
    }
}

fn is_marked(field: &Field, marker: &str) -> bool {
    field.attrs.iter().any(|attribute| attribute.path().is_ident(marker))
}

fn is_session_id(field: &Field) -> bool {
    matches!(&field.ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "SessionId"))
}
