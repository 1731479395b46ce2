//! `Command` and `Query`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::{DeriveInput, Error, Expr, Ident, LitStr, Result, Type};

use crate::declaration::{self, check_topic_name, implement, value};

const EXAMPLE: &str = "Family.Name";

pub(crate) fn command(input: &DeriveInput) -> Result<TokenStream> {
    let mut options = TokenStream::new();
    let name = declaration::read(input, "command", EXAMPLE, |word, stream| {
        if word == "answer" {
            return Err(Error::new(word.span(), "a command with an answer is a query; derive `Query` instead"));
        }
        options.extend(option(word, stream, "a command's options are `per_second`, `max_bytes` and `validate`")?);
        Ok(())
    })?;
    Ok(implement_command(input, &name, &options))
}

pub(crate) fn query(input: &DeriveInput) -> Result<TokenStream> {
    let mut options = TokenStream::new();
    let mut answer = None;
    let name = declaration::read(input, "query", EXAMPLE, |word, stream| {
        if word == "answer" {
            if answer.is_some() {
                return Err(Error::new(word.span(), "a query has one `answer`"));
            }
            answer = Some(value::<Type>(stream)?);
        } else {
            let known = "a query's options are `answer`, `per_second`, `max_bytes` and `validate`";
            options.extend(option(word, stream, known)?);
        }
        Ok(())
    })?;
    let Some(answer) = answer else {
        return Err(Error::new(name.span(), "give the type of the answer after the name: `answer = u32`"));
    };
    options.extend(quote! { const IS_QUERY: bool = true; });
    let command = implement_command(input, &name, &options);
    let query = implement(input, quote!(::playkernel_bridge::Query), quote! { type Reply = #answer; });
    Ok(quote! { #command #query })
}

fn implement_command(input: &DeriveInput, name: &LitStr, options: &TokenStream) -> TokenStream {
    let check = check_topic_name(name);
    let items = quote! { const NAME: &'static str = #name; #options };
    let command = implement(input, quote!(::playkernel_bridge::Command), items);
    quote! { #check #command }
}

/// The item that one option adds. `known` is the error for any other word.
fn option(word: &Ident, stream: ParseStream<'_>, known: &str) -> Result<TokenStream> {
    match word.to_string().as_str() {
        "per_second" => {
            let rate: Expr = value(stream)?;
            Ok(quote! { const PER_SECOND: u32 = #rate; })
        }
        "max_bytes" => {
            let size: Expr = value(stream)?;
            Ok(quote! { const MAX_BYTES: usize = #size; })
        }
        "validate" => {
            let check: Expr = value(stream)?;
            Ok(quote! {
                fn validate(&self) -> ::core::result::Result<(), &'static str> {
                    let check: fn(&Self) -> ::core::result::Result<(), &'static str> = #check;
                    check(self)
                }
            })
        }
        _ => Err(Error::new(word.span(), known)),
    }
}
