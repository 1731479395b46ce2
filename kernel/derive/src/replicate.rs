//! `Replicate`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Result};

use crate::declaration::{self, implement};
use crate::replicated_fields::{Member, Members};

pub(crate) fn replicate(input: &DeriveInput) -> Result<TokenStream> {
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(&input.generics, "a replicated type cannot be generic; write one for each use"));
    }
    let is_entity = input.attrs.iter().any(|attribute| attribute.path().is_ident("replicate"));
    match &input.data {
        Data::Struct(data) => {
            let members = Members::read(&input.ident.to_string(), &data.fields)?;
            let checks = members.checks();
            let entity = if is_entity { entity(input, &data.fields, &members)? } else { TokenStream::new() };
            let field = match members.entity_attribute() {
                None => struct_field(input, &members),
                Some(_) if is_entity => TokenStream::new(),
                Some(span) => return Err(Error::new(span, ONLY_FOR_ENTITIES)),
            };
            Ok(quote! { #checks #entity #field })
        }
        Data::Enum(data) if !is_entity && !data.variants.is_empty() => enum_field(input, data),
        _ => Err(Error::new(input.ident.span(), NOT_A_STRUCT)),
    }
}

const NOT_A_STRUCT: &str = "an entity is a struct with named fields; put this in a field of one";
const ONLY_FOR_ENTITIES: &str = "only an entity's own fields can have this; give the type `#[replicate(\"Name\")]`";

fn entity(input: &DeriveInput, fields: &Fields, members: &Members) -> Result<TokenStream> {
    let mut is_private = false;
    let mut rewinds = false;
    let name = declaration::read(input, "replicate", "Fighter", |word, _| {
        match word.to_string().as_str() {
            "private" => is_private = true,
            "rewind" => rewinds = true,
            _ => return Err(Error::new(word.span(), "the options are `private` and `rewind`")),
        }
        Ok(())
    })?;
    if let Fields::Unnamed(_) = fields {
        return Err(Error::new(input.ident.span(), NOT_A_STRUCT));
    }
    let ident = &input.ident;
    let (owned, shared): (Vec<&Member>, Vec<&Member>) = members.sent().partition(|member| member.is_owned());
    let owner = owner(members, &owned)?;
    let has_owner = members.all().any(|member| member.player_span().is_some());
    let position = position(&shared);
    let audience = match members.sent().find_map(Member::position_span) {
        Some(span) if is_private => return Err(Error::new(span, "a private type is never seen by sight; remove one")),
        Some(_) => quote!(Near),
        None if is_private => quote!(Nobody),
        None => quote!(Everyone),
    };
    let pattern = members.pattern();
    let shared_shapes = shared.iter().map(|member| member.named_shape());
    let owned_shapes = owned.iter().map(|member| member.named_shape());
    let shared_stores = shared.iter().map(|member| member.store(&quote!(fields)));
    let owned_stores = owned.iter().map(|member| member.store(&quote!(owned)));
    let loaded = members.construct(&quote!(fields));
    let depth = members.sum(&quote!(DEPTH));
    let items = quote! {
        const NAME: &'static str = #name;
        const AUDIENCE: ::playkernel_state::derive::Audience = ::playkernel_state::derive::Audience::#audience;
        const REWINDS: bool = #rewinds;
        const HAS_OWNER: bool = #has_owner;

        fn schema() -> ::playkernel_state::derive::Schema {
            ::playkernel_state::derive::Schema {
                name: #name.into(),
                fields: ::std::vec![#(#shared_shapes),*],
                owned: ::std::vec![#(#owned_shapes),*],
            }
        }

        fn position() -> ::std::vec::Vec<usize> {
            #position
        }

        #[inline]
        fn owner(&self) -> ::std::option::Option<&::playkernel::PlayerId> {
            #owner
        }

        #[inline(always)]
        #[allow(unused_variables)]
        fn store(&self, fields: &mut ::playkernel_state::derive::Slots<'_>, owned: &mut ::playkernel_state::derive::Slots<'_>) {
            let Self #pattern = self;
            #(#shared_stores)*
            #(#owned_stores)*
        }

        #[allow(unused_variables, unused_mut)]
        fn load(
            fields: &mut ::playkernel_state::derive::Values<'_>,
            mut owned: ::std::option::Option<&mut ::playkernel_state::derive::Values<'_>>,
        ) -> Self {
            Self #loaded
        }
    };
    let implementation = implement(input, quote!(::playkernel_state::Replicate), items);
    let position_check = position_check(&shared);
    Ok(quote! {
        #implementation
        impl ::playkernel_state::AsEntity for #ident {
            type Entity = Self;

            #[inline(always)]
            fn as_entity(&self) -> &Self {
                self
            }
        }
        #position_check
        const _: usize = #depth;
        ::playkernel_state::derive::submit! {
            ::playkernel_state::derive::Registration(<#ident as ::playkernel_state::Replicate>::schema)
        }
    })
}

fn owner(members: &Members, owned: &[&Member]) -> Result<TokenStream> {
    let mut players = members.all().filter(|member| member.player_span().is_some());
    let Some(player) = players.next() else {
        return match owned.first().and_then(|member| member.owner_span()) {
            Some(span) => Err(Error::new(span, "say who the owner is: mark a `PlayerId` field with `#[player]`")),
            None => Ok(quote!(::std::option::Option::None)),
        };
    };
    if let Some(span) = players.next().and_then(Member::player_span) {
        return Err(Error::new(span, "an entity has one owner; show it to others with `set_visibility`"));
    }
    let field = &player.member;
    Ok(quote!(::playkernel_state::derive::Owner::player(&self.#field)))
}

/// The indices of the position's numbers, among all that are shared.
fn position(shared: &[&Member]) -> TokenStream {
    let mut ranges = Vec::new();
    let mut start = quote!(0);
    for member in shared {
        let numbers = member.constant(&quote!(NUMBERS));
        if member.position_span().is_some() {
            ranges.push(quote!(.chain(#start..#start + #numbers)));
        }
        start = quote!(#start + #numbers);
    }
    quote!(::std::iter::empty() #(#ranges)* .collect())
}

fn position_check(shared: &[&Member]) -> TokenStream {
    let placed = shared.iter().filter(|member| member.position_span().is_some());
    let numbers: Vec<_> = placed.map(|member| member.constant(&quote!(NUMBERS))).collect();
    if numbers.is_empty() {
        return TokenStream::new();
    }
    quote! {
        const _: () = assert!(
            matches!(#(#numbers)+*, 2 | 3),
            "a position has two or three numbers; mark `x` and `y`, or one field such as an `[f32; 2]`, with `#[position]`",
        );
    }
}

struct FieldItems {
    numbers: TokenStream,
    parts: TokenStream,
    depth: TokenStream,
    shape: TokenStream,
    store: TokenStream,
    load: TokenStream,
}

fn struct_field(input: &DeriveInput, members: &Members) -> TokenStream {
    let pattern = members.pattern();
    let stores = members.sent().map(|member| member.store(&quote!(slots)));
    let loaded = members.construct(&quote!(values));
    let items = FieldItems {
        numbers: members.sum(&quote!(NUMBERS)),
        parts: members.sum(&quote!(PARTS)),
        depth: members.sum(&quote!(DEPTH)),
        shape: members.shape(),
        store: quote! { let Self #pattern = self; #(#stores)* },
        load: quote!(Self #loaded),
    };
    implement_field(input, items)
}

fn enum_field(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let mut checks = Vec::new();
    let mut depths = Vec::new();
    let mut shapes = Vec::new();
    let mut stores = Vec::new();
    let mut loads = Vec::new();
    for (index, variant) in data.variants.iter().enumerate() {
        let ident = &variant.ident;
        let name = ident.to_string();
        let members = Members::read(&format!("{}::{name}", input.ident), &variant.fields)?;
        if let Some(span) = members.entity_attribute() {
            return Err(Error::new(span, ONLY_FOR_ENTITIES));
        }
        checks.push(members.checks());
        depths.push(members.sum(&quote!(DEPTH)));
        let shape = members.shape();
        shapes.push(match variant.fields {
            Fields::Unit => quote!((#name.into(), ::std::option::Option::None)),
            _ => quote!((#name.into(), ::std::option::Option::Some(#shape))),
        });
        let pattern = members.pattern();
        let numbers = members.sum(&quote!(NUMBERS));
        let parts = members.sum(&quote!(PARTS));
        let contents = members.sent().map(|member| member.store(&quote!(slots)));
        stores
            .push(quote!(Self::#ident #pattern => slots.variant(#index, #numbers, #parts, |slots| { #(#contents)* })));
        let loaded = members.construct(&quote!(values));
        loads.push(quote!(#index => Self::#ident #loaded));
    }
    let items = FieldItems {
        numbers: quote!(0),
        parts: quote!(1),
        depth: quote!(#(#depths)+*),
        shape: quote!(::playkernel_state::derive::Shape::Enum(::std::vec![#(#shapes),*])),
        store: quote!(match self { #(#stores,)* }),
        load: quote! {
            let (variant, mut contents) = values.open();
            let values = &mut contents;
            match variant {
                #(#loads,)*
                _ => ::std::unreachable!("a variant is checked as it is decoded"),
            }
        },
    };
    let implementation = implement_field(input, items);
    Ok(quote! { #(#checks)* #implementation })
}

fn implement_field(
    input: &DeriveInput,
    FieldItems { numbers, parts, depth, shape, store, load }: FieldItems,
) -> TokenStream {
    let items = quote! {
        const NUMBERS: usize = #numbers;
        const PARTS: usize = #parts;
        const DEPTH: usize = 1 + #depth;

        fn shape(_: &::playkernel_state::derive::Rule) -> ::playkernel_state::derive::Shape {
            #shape
        }

        #[inline(always)]
        #[allow(unused_variables)]
        fn store(&self, _: &::playkernel_state::derive::Rule, slots: &mut ::playkernel_state::derive::Slots<'_>) {
            #store
        }

        #[allow(unused_variables)]
        fn load(_: &::playkernel_state::derive::Rule, values: &mut ::playkernel_state::derive::Values<'_>) -> Self {
            #load
        }
    };
    implement(input, quote!(::playkernel_state::Field), items)
}
