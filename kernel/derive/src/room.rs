//! `Room`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Expr, LitStr, Result};

use crate::declaration::{self, check_topic_name, implement, value};

pub(crate) fn room(input: &DeriveInput) -> Result<TokenStream> {
    if !input.generics.params.is_empty() {
        let advice = "a room cannot be generic, since each kind needs a name of its own; wrap it in a struct for each";
        return Err(Error::new_spanned(&input.generics, advice));
    }
    let mut options = TokenStream::new();
    let mut seats = None;
    let name = declaration::read(input, "room", "Duel", |word, stream| {
        match word.to_string().as_str() {
            "seats" if seats.is_some() => return Err(Error::new(word.span(), "a room has one `seats`")),
            "seats" => seats = Some(value::<Expr>(stream)?),
            "hold" => {
                let seconds: Expr = value(stream)?;
                options.extend(quote! {
                    const HOLD: ::core::time::Duration = ::core::time::Duration::from_secs(#seconds);
                });
            }
            "keep_empty" => options.extend(quote! { const KEEP_EMPTY: bool = true; }),
            _ => return Err(Error::new(word.span(), "a room's options are `seats`, `hold` and `keep_empty`")),
        }
        Ok(())
    })?;
    let Some(seats) = seats else {
        return Err(Error::new(name.span(), "say how many players fit after the name: `seats = 2`"));
    };

    let topic = |fact: &str| LitStr::new(&format!("Room.{}.{fact}", name.value()), name.span());
    let [opened, joined, entered, away, back, left, closed] =
        ["Opened", "Joined", "Entered", "Away", "Back", "Left", "Closed"].map(topic);
    // This is the longest of them.
    let check_name = check_topic_name(&entered);
    let ident = &input.ident;
    let check_seats = quote_spanned! {seats.span()=>
        const _: () = ::core::assert!(<#ident as ::playkernel::rooms::Room>::SEATS > 0, "a room needs a seat");
    };
    let items = quote! {
        const NAME: &'static str = #name;
        const SEATS: usize = #seats;
        const TOPICS: ::playkernel::rooms::TopicNames = ::playkernel::rooms::TopicNames {
            opened: #opened,
            joined: #joined,
            entered: #entered,
            away: #away,
            back: #back,
            left: #left,
            closed: #closed,
        };
        #options
    };
    let room = implement(input, quote!(::playkernel::rooms::Room), items);
    let entry = quote! { ::playkernel::ext::submit! { ::playkernel::rooms::KindName(#name) } };
    Ok(quote! { #check_name #check_seats #room #entry })
}
