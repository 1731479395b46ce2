//! The fields of a replicated struct or variant, and their attributes.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprRange, Fields, Ident, Meta, RangeLimits, Result, Token, Type};

const DEFAULT_ANGLE_STEPS: u32 = 256;

pub(crate) struct Members {
    members: Vec<Member>,
    are_named: bool,
}

pub(crate) struct Member {
    pub(crate) member: syn::Member,
    name: String,
    /// Such as `Fighter.x`.
    label: String,
    /// What a pattern calls it.
    binding: Ident,
    ty: Type,
    precision: Option<TokenStream>,
    range: Option<TokenStream>,
    is_skipped: bool,
    owner: Option<Span>,
    player: Option<Span>,
    position: Option<Span>,
}

impl Members {
    pub(crate) fn read(parent: &str, fields: &Fields) -> Result<Self> {
        let mut members = Vec::new();
        for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
            let name = field.ident.as_ref().map_or(index.to_string(), |ident| ident.unraw().to_string());
            let mut member = Member {
                member,
                label: format!("{parent}.{name}"),
                name,
                binding: format_ident!("field_{index}"),
                ty: field.ty.clone(),
                precision: None,
                range: None,
                is_skipped: false,
                owner: None,
                player: None,
                position: None,
            };
            for attribute in &field.attrs {
                member.read_attribute(attribute)?;
            }
            if let Some(span) = member.position.filter(|_| member.is_skipped || member.is_owned()) {
                return Err(Error::new(
                    span,
                    "a position is sent to all who see the entity; remove `#[owner]` or `#[skip]`",
                ));
            }
            members.push(member);
        }
        Ok(Self { members, are_named: !matches!(fields, Fields::Unnamed(_)) })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Member> {
        self.members.iter()
    }

    pub(crate) fn sent(&self) -> impl Iterator<Item = &Member> {
        self.all().filter(|member| !member.is_skipped)
    }

    /// The first attribute that would mean nothing inside another type.
    pub(crate) fn entity_attribute(&self) -> Option<Span> {
        self.all().find_map(|member| member.owner.or(member.player).or(member.position))
    }

    /// Binds each field that is sent.
    pub(crate) fn pattern(&self) -> TokenStream {
        let bindings = self.sent().map(|Member { member, binding, .. }| quote!(#member: #binding));
        quote!({ #(#bindings,)* .. })
    }

    /// Loads each field from `values`, or an owner's from `owned`.
    pub(crate) fn construct(&self, values: &TokenStream) -> TokenStream {
        let fields = self.all().map(|member| {
            let name = &member.member;
            let value = member.load(values);
            quote!(#name: #value)
        });
        quote!({ #(#fields),* })
    }

    /// The total of one of `Field`'s constants.
    pub(crate) fn sum(&self, constant: &TokenStream) -> TokenStream {
        let terms = self.sent().map(|member| member.constant(constant));
        quote!(0 #(+ #terms)*)
    }

    /// As in serde, a tuple of one is that one.
    pub(crate) fn shape(&self) -> TokenStream {
        if self.are_named {
            let fields = self.sent().map(Member::named_shape);
            return quote!(::playkernel_state::derive::Shape::Struct(::std::vec![#(#fields),*]));
        }
        let items: Vec<_> = self.sent().map(Member::shape).collect();
        match items.as_slice() {
            [only] => only.clone(),
            _ => quote!(::playkernel_state::derive::Shape::Tuple(::std::vec![#(#items),*])),
        }
    }

    /// Fails to compile unless exactly the fields that hold floats have a step.
    pub(crate) fn checks(&self) -> TokenStream {
        self.sent().map(Member::check).collect()
    }
}

impl Member {
    pub(crate) fn is_owned(&self) -> bool {
        self.owner.is_some()
    }

    pub(crate) fn owner_span(&self) -> Option<Span> {
        self.owner
    }

    pub(crate) fn player_span(&self) -> Option<Span> {
        self.player
    }

    pub(crate) fn position_span(&self) -> Option<Span> {
        self.position
    }

    pub(crate) fn constant(&self, constant: &TokenStream) -> TokenStream {
        let field = self.as_field();
        quote!(#field::#constant)
    }

    pub(crate) fn named_shape(&self) -> TokenStream {
        let name = &self.name;
        let shape = self.shape();
        quote!((#name.into(), #shape))
    }

    pub(crate) fn store(&self, slots: &TokenStream) -> TokenStream {
        let field = self.as_field();
        let binding = &self.binding;
        let rule = self.rule();
        quote!(#field::store(#binding, #rule, #slots);)
    }

    fn shape(&self) -> TokenStream {
        let field = self.as_field();
        let rule = self.rule();
        quote!(#field::shape(#rule))
    }

    fn load(&self, values: &TokenStream) -> TokenStream {
        let field = self.as_field();
        let rule = self.rule();
        let default = match self.player {
            Some(_) => quote!(::playkernel_state::derive::Owner::hidden()),
            None => quote_spanned!(self.ty.span()=> ::std::default::Default::default()),
        };
        if self.is_skipped {
            return default;
        }
        if !self.is_owned() {
            return quote!(#field::load(#rule, #values));
        }
        quote! {
            match &mut owned {
                ::std::option::Option::Some(owned) => #field::load(#rule, owned),
                ::std::option::Option::None => #default,
            }
        }
    }

    fn as_field(&self) -> TokenStream {
        let ty = &self.ty;
        quote_spanned!(ty.span()=> <#ty as ::playkernel_state::Field>)
    }

    fn rule(&self) -> TokenStream {
        let label = &self.label;
        let exact = quote!(::playkernel_state::derive::Precision::Exact);
        let precision = self.precision.as_ref().unwrap_or(&exact);
        let range = match &self.range {
            Some(range) => quote!(::std::option::Option::Some(#range)),
            None => quote!(::std::option::Option::None),
        };
        quote!(const { &::playkernel_state::derive::Rule { field: #label, precision: #precision, range: #range } })
    }

    fn check(&self) -> TokenStream {
        let needs_step = self.constant(&quote!(NEEDS_STEP));
        let label = &self.label;
        let Some(precision) = &self.precision else {
            let advice = format!("`{label}` holds a float; say how exact it is, as in `#[step(0.01)]` or `#[angle]`");
            return quote_spanned!(self.ty.span()=> const _: () = assert!(!#needs_step, #advice););
        };
        let advice = format!("`{label}` holds no float of its own; remove its step, or put that on the floats inside");
        quote_spanned! {self.ty.span()=>
            const _: () = assert!(#needs_step, #advice);
            const _: () = assert!(#precision.is_sound(), "a step is more than 0, and a turn has 2 to 1,048,576 steps");
        }
    }

    fn read_attribute(&mut self, attribute: &Attribute) -> Result<()> {
        let Some(word) = attribute.path().get_ident() else { return Ok(()) };
        let span = Some(word.span());
        match word.to_string().as_str() {
            "step" | "angle" if self.precision.is_some() => {
                return Err(Error::new(word.span(), "a field has one `#[step]` or `#[angle]`"));
            }
            "step" => {
                let step: Expr = attribute.parse_args()?;
                self.precision = Some(quote!(::playkernel_state::derive::Precision::Step((#step) as f64)));
            }
            "angle" => self.precision = Some(read_angle(attribute)?),
            "range" => self.range = Some(read_range(attribute)?),
            "skip" => self.is_skipped = true,
            "owner" => self.owner = span,
            "player" => {
                self.player = span;
                // An id may be an e-mail address, or a platform's account.
                if !read_is_public(attribute)? {
                    self.owner = span;
                }
            }
            "position" => self.position = span,
            _ => {}
        }
        Ok(())
    }
}

/// Reads `#[player]`, which may have `public`.
fn read_is_public(attribute: &Attribute) -> Result<bool> {
    if matches!(attribute.meta, Meta::Path(_)) {
        return Ok(false);
    }
    match attribute.parse_args::<Ident>() {
        Ok(word) if word == "public" => Ok(true),
        _ => Err(Error::new_spanned(attribute, "the only option is `public`, which shows the id to other players")),
    }
}

/// Reads `#[angle]`, which may have `steps = 1024` and `degrees`.
fn read_angle(attribute: &Attribute) -> Result<TokenStream> {
    let mut steps = quote!(#DEFAULT_ANGLE_STEPS);
    let mut turn = quote!(::std::f64::consts::TAU);
    if !matches!(attribute.meta, Meta::Path(_)) {
        let advice = "the options are `steps = 1024` and `degrees`";
        attribute.parse_args_with(|stream: ParseStream<'_>| {
            while !stream.is_empty() {
                let word: Ident = stream.parse().map_err(|error| Error::new(error.span(), advice))?;
                match word.to_string().as_str() {
                    "steps" => {
                        let count: Expr = crate::declaration::value(stream)?;
                        steps = quote!(#count);
                    }
                    "degrees" => turn = quote!(360.0),
                    _ => return Err(Error::new(word.span(), advice)),
                }
                stream.parse::<Option<Token![,]>>()?;
            }
            Ok(())
        })?;
    }
    Ok(quote!(::playkernel_state::derive::Precision::Angle(#steps, #turn)))
}

fn read_range(attribute: &Attribute) -> Result<TokenStream> {
    match attribute.parse_args()? {
        ExprRange { start: Some(start), limits: RangeLimits::Closed(_), end: Some(end), .. } => {
            Ok(quote!((#start) as f64..=(#end) as f64))
        }
        other => Err(Error::new_spanned(other, "give both ends, as in `#[range(0..=100)]`")),
    }
}
