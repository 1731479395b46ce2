//! `Part`, `Letter` and `Record`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Expr, Result};

use crate::declaration::{self, implement, value};

pub(crate) fn part(input: &DeriveInput) -> Result<TokenStream> {
    let mut output = implement(input, quote!(::playkernel_data::Part), items(input, "part", "wallet")?);
    // So that it is refused as scratch data even if nothing declares it. A generic type has no one entry to give.
    if input.generics.params.is_empty() {
        let ident = &input.ident;
        let mend = "it is a saved part, so reach it with `part` or `part_mut`, after `cx.declare` in a `start`";
        output.extend(quote! { ::playkernel::ext::submit! { ::playkernel::ext::Reservation::of::<#ident>(#mend) } });
    }
    Ok(output)
}

pub(crate) fn letter(input: &DeriveInput) -> Result<TokenStream> {
    Ok(implement(input, quote!(::playkernel_data::Letter), items(input, "letter", "gift")?))
}

pub(crate) fn record(input: &DeriveInput) -> Result<TokenStream> {
    Ok(implement(input, quote!(::playkernel_data::Record), items(input, "record", "guild")?))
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
