//! Finding the fields that a derive cares about.

use syn::{Data, DeriveInput, Error, Field, Member, Result, Type};

/// The one field that is `wanted`, if any is. `ambiguous` is the error for a second.
pub(crate) fn only(input: &DeriveInput, wanted: impl Fn(&Field) -> bool, ambiguous: &str) -> Result<Option<Member>> {
    let mut matching = all(input, wanted)?.into_iter();
    let first = matching.next();
    if let Some((second, _)) = matching.next() {
        return Err(Error::new_spanned(second, ambiguous));
    }
    Ok(first.map(|(_, member)| member))
}

/// Every field that is `wanted`. One inside an enum is an error, since not every value would have it.
pub(crate) fn all(input: &DeriveInput, wanted: impl Fn(&Field) -> bool) -> Result<Vec<(&Field, Member)>> {
    match &input.data {
        Data::Struct(data) => {
            let fields = data.fields.iter().zip(data.fields.members());
            Ok(fields.filter(|(field, _)| wanted(field)).collect())
        }
        Data::Enum(data) => {
            match data.variants.iter().flat_map(|variant| &variant.fields).find(|field| wanted(field)) {
                Some(field) => Err(Error::new_spanned(field, "this must be a field of a struct; wrap the enum in one")),
                None => Ok(Vec::new()),
            }
        }
        Data::Union(_) => Ok(Vec::new()),
    }
}

pub(crate) fn is_marked(field: &Field, marker: &str) -> bool {
    field.attrs.iter().any(|attribute| attribute.path().is_ident(marker))
}

/// Whether the field's type is written as `name`, with any path before it and any arguments after it.
pub(crate) fn has_type(field: &Field, name: &str) -> bool {
    matches!(&field.ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == name))
}
