//! TypeScript types for the replicated types.

use crate::entity::Registration;
use crate::schema::Shape;

/// Writes the TypeScript type `State`, with each replicated type in the program. Use it as `connect<Game & State>()`.
pub fn typescript() -> String {
    let mut schemas: Vec<_> = inventory::iter::<Registration>().map(|registration| registration.0()).collect();
    schemas.sort_by(|a, b| a.name.cmp(&b.name));
    let mut text = String::from("export type State = {\n  state: {\n");
    for schema in schemas {
        let shared = schema.fields.iter().map(|(name, shape)| member(name, "", shape));
        let owned = schema.owned.iter().map(|(name, shape)| member(name, "?", shape));
        text += &format!("    {}: {};\n", quoted(&schema.name), object(shared.chain(owned)));
    }
    text + "  };\n};\n"
}

fn type_of(shape: &Shape) -> String {
    match shape {
        Shape::Bool => "boolean".into(),
        Shape::I32 | Shape::U32 | Shape::Step(_) | Shape::Angle(..) => "number".into(),
        Shape::I64 | Shape::U64 => "number | bigint".into(),
        Shape::Text => "string".into(),
        Shape::Struct(fields) => object(fields.iter().map(|(name, shape)| member(name, "", shape))),
        Shape::Tuple(items) => format!("[{}]", items.iter().map(type_of).collect::<Vec<_>>().join(", ")),
        Shape::Option(inner) => format!("{} | null", type_of(inner)),
        Shape::Enum(variants) => variants.iter().map(variant).collect::<Vec<_>>().join(" | "),
        Shape::List(item) => format!("Array<{}>", type_of(item)),
        Shape::Map(key, value) => format!("Map<{}, {}>", type_of(key), type_of(value)),
    }
}

fn variant((name, contents): &(String, Option<Shape>)) -> String {
    match contents {
        Some(contents) => object([member(name, "", contents)].into_iter()),
        None => quoted(name),
    }
}

fn member(name: &str, mark: &str, shape: &Shape) -> String {
    format!("{name}{mark}: {}", type_of(shape))
}

fn object(members: impl Iterator<Item = String>) -> String {
    format!("{{ {} }}", members.collect::<Vec<_>>().join("; "))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
