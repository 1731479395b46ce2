//! `Part` and `Letter`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Expr, Result};

use crate::declaration::{self, implement, value};

pub(crate) fn part(input: &DeriveInput) -> Result<TokenStream> {
    Ok(implement(input, quote!(::playkernel_data::Part), items(input, "part", "wallet")?))
}

pub(crate) fn letter(input: &DeriveInput) -> Result<TokenStream> {
    Ok(implement(input, quote!(::playkernel_data::Letter), items(input, "letter", "gift")?))
}

fn items(input: &DeriveInput, attribute: &str, example: &str) -> Result<TokenStream> {
    let mut options = TokenStream::new();
    let name = declaration::read(input, attribute, example, |word, stream| {
        if word != "migrations" {
            return Err(Error::new(word.span(), format!("a {attribute}'s only option is `migrations`")));
        }
        let steps: Expr = value(stream)?;
        options.extend(quote! { const MIGRATIONS: &'static [::playkernel_data::Migration] = #steps; });
        Ok(())
    })?;
    let text = name.value();
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        let advice = format!("a {attribute}'s name is not empty, and has no white space; write it like `{example}`");
        return Err(Error::new(name.span(), advice));
    }
    Ok(quote! { const NAME: &'static str = #name; #options })
}
