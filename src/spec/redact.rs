//! Rewrites a spec's text without parsing its files.

use indexmap::IndexMap;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::json::from_json;
use super::values::ConfEntries;
use crate::conf::without_secret;
use crate::model::{Error, Result};

type Fields = IndexMap<String, Box<RawValue>>;

/// A spec's fields other than `conf`, unparsed, and its `conf` entries in order.
pub(crate) fn fields_and_conf(text: &str) -> Result<(Fields, Vec<(String, String)>)> {
    from_json(text).map(|Parts { fields, conf }| (fields, conf.unwrap_or_default().0))
}

/// The text of a spec, with secret-looking `conf` values blanked so that it can be stored or sent.
pub(crate) fn redact(text: &str) -> Result<String> {
    let (mut fields, entries) = fields_and_conf(text)?;
    let mut blanked = IndexMap::new();
    // A repeated key keeps its last place, where it still wins over its aliases.
    for (key, value) in entries.iter().rev() {
        blanked.entry(key).or_insert_with(|| without_secret(key, value));
    }
    blanked.reverse();
    fields.insert("conf".into(), serde_json::value::to_raw_value(&blanked).map_err(Error::internal)?);
    serde_json::to_string(&fields).map_err(Error::internal)
}

#[derive(Default)]
struct Parts {
    fields: Fields,
    conf: Option<ConfEntries>,
}

impl<'de> Deserialize<'de> for Parts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Parts {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a job spec: a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_key::<String>()? {
            let is_repeated = match &*field {
                "conf" => std::mem::replace(&mut self.conf, map.next_value()?).is_some(),
                _ => self.fields.insert(field.clone(), map.next_value()?).is_some(),
            };
            if is_repeated {
                return Err(serde::de::Error::custom(format!("duplicate field `{field}`")));
            }
        }
        Ok(self)
    }
}
