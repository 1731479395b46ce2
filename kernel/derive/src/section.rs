//! `Section`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Field, Result};

use crate::declaration::{self, implement};
use crate::fields;

pub(crate) fn section(input: &DeriveInput) -> Result<TokenStream> {
    let name = declaration::read(input, "section", "shop", |word, _| {
        Err(Error::new(
            word.span(),
            "a section takes no options; mark a field `#[env]` to read it from the environment",
        ))
    })?;
    if !is_snake_case(&name.value()) {
        return Err(Error::new(name.span(), "a section's name is in `snake_case`, like `daily_rewards`"));
    }
    let mut items = quote! { const NAME: &'static str = #name; };
    let marked = fields::all(input, |field| fields::is_marked(field, "env"))?;
    if !marked.is_empty() {
        let overrides = marked.iter().map(|(field, _)| override_field(field)).collect::<Result<TokenStream>>()?;
        items.extend(quote! {
            fn overrides(
                &mut self,
                environment: &mut ::playkernel::settings::Environment,
            ) -> ::core::result::Result<(), ::playkernel::settings::SettingsError> {
                #overrides
                ::core::result::Result::Ok(())
            }
        });
    }
    Ok(implement(input, quote!(::playkernel::Section), items))
}

fn is_snake_case(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed)
}

fn override_field(field: &Field) -> Result<TokenStream> {
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("env")) {
        attribute.meta.require_path_only()?;
    }
    let Some(ident) = &field.ident else {
        return Err(Error::new_spanned(
            field,
            "a field marked `#[env]` needs a name, which its variable is called after",
        ));
    };
    let key = ident.unraw().to_string();
    if fields::has_type(field, "Option") {
        return Ok(quote_spanned! {field.ty.span()=>
            if let ::core::option::Option::Some(value) = environment.get(#key)? {
                self.#ident = ::core::option::Option::Some(value);
            }
        });
    }
    Ok(quote_spanned! {field.ty.span()=> environment.set(#key, &mut self.#ident)?; })
}
