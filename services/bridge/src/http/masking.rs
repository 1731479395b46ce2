//! Takes the secrets out of a request before it is recorded.

use playkernel::ext::secrets::is_secret;
use serde_json::Value;

const MASK: &str = "***";

/// The names of the secrets that have been masked.
#[derive(Default)]
pub(super) struct Masked(pub(super) Vec<String>);

impl Masked {
    pub(super) fn mask_pairs(&mut self, pairs: &mut [(String, String)]) {
        for (name, value) in pairs {
            self.mask(name, value);
        }
    }

    /// Masks the fields of a JSON body or of a form. A body with no secret keeps its exact bytes.
    pub(super) fn mask_body(&mut self, body: &mut Vec<u8>) {
        let before = self.0.len();
        let masked = match serde_json::from_slice(body) {
            Ok(mut json) => {
                self.mask_json(&mut json);
                json.to_string()
            }
            Err(_) => {
                let mut form: Vec<_> = form_urlencoded::parse(body).into_owned().collect();
                self.mask_pairs(&mut form);
                form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish()
            }
        };
        if self.0.len() > before {
            *body = masked.into_bytes();
        }
    }

    fn mask_json(&mut self, json: &mut Value) {
        match json {
            Value::Array(items) => {
                for item in items {
                    self.mask_json(item);
                }
            }
            Value::Object(fields) => {
                for (name, value) in fields {
                    match value {
                        Value::String(text) => self.mask(name, text),
                        _ => self.mask_json(value),
                    }
                }
            }
            _ => {}
        }
    }

    fn mask(&mut self, name: &str, text: &mut String) {
        if is_secret(name.as_bytes(), text.len()) {
            MASK.clone_into(text);
            self.0.push(name.to_owned());
        }
    }
}
