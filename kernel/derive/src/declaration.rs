//! What every derive shares: an attribute with a name and options, and the `impl` that it becomes.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{DeriveInput, Error, Ident, LitStr, Result, Token};

/// Reads `#[attribute("Name", option, option = value)]`, and gives the name.
///
/// `read_option` is called for each option, with the stream just past its word. `example` is a name to suggest.
pub(crate) fn read(
    input: &DeriveInput,
    attribute: &str,
    example: &str,
    mut read_option: impl FnMut(&Ident, ParseStream<'_>) -> Result<()>,
) -> Result<LitStr> {
    let mut found = input.attrs.iter().filter(|found| found.path().is_ident(attribute));
    let Some(first) = found.next() else {
        let advice = format!("give this type its name: `#[{attribute}(\"{example}\")]`");
        return Err(Error::new(input.ident.span(), advice));
    };
    if let Some(second) = found.next() {
        return Err(Error::new_spanned(second, format!("a type has one `#[{attribute}(…)]`; merge the two")));
    }
    first.parse_args_with(|stream: ParseStream<'_>| {
        let name = stream.parse()?;
        while !stream.is_empty() {
            stream.parse::<Token![,]>()?;
            if !stream.is_empty() {
                read_option(&stream.parse()?, stream)?;
            }
        }
        Ok(name)
    })
}

/// Reads the `= value` of an option.
pub(crate) fn value<T: Parse>(stream: ParseStream<'_>) -> Result<T> {
    stream.parse::<Token![=]>()?;
    stream.parse()
}

/// The Bus owns the naming rules. This constant runs them early, and points the error at the name.
pub(crate) fn check_topic_name(name: &LitStr) -> TokenStream {
    quote_spanned!(name.span()=> const _: () = ::playkernel::name::assert_valid(#name);)
}

pub(crate) fn implement(input: &DeriveInput, implemented: TokenStream, items: TokenStream) -> TokenStream {
    let ident = &input.ident;
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    quote! {
        impl #generics #implemented for #ident #arguments #bounds {
            #items
        }
    }
}
