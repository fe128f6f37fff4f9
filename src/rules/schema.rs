//! Generates a JSON Schema from the table's grammar, for completion and hover text in editors. The schema checks only
//! the structure. `tagwright validate` also checks AWS's limits.

use serde_json::{Map, Value, json};

use super::{ACCOUNT_TAGS, Block, PAIR, PATTERN, Shape, Vocabulary};

pub fn schema(table: &Block) -> Value {
    let mut definitions = Definitions::default();
    let mut root = definitions.object(table);
    root["patternProperties"] =
        json!({"^x-": {"description": "tagwright ignores keys that start with x-. Use them to hold YAML anchors."}});
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "tagwright rules table".into();
    root["definitions"] = definitions.0.into();
    root
}

#[derive(Default)]
struct Definitions(Map<String, Value>);

/// The schema for text. It allows numbers and booleans, because an editor parses an unquoted `true` or `010` as those
/// types, while tagwright reads them as text.
fn text() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

fn or_list_of_one(block: Value) -> Value {
    json!({"anyOf": [block, {"type": "array", "items": block, "minItems": 1, "maxItems": 1}]})
}

/// The schema for a field that must be one of `words`. The `enum` lets editors suggest the words, and the `pattern`
/// also accepts them in upper or mixed case.
fn words(words: &[&str]) -> Value {
    let any_case =
        |word: &&str| word.chars().map(|c| format!("[{}{}]", c.to_ascii_uppercase(), c.to_ascii_lowercase())).collect();
    let pattern = words.iter().map(any_case).collect::<Vec<String>>().join("|");
    json!({"anyOf": [{"enum": words}, {"type": "string", "pattern": format!("^({pattern})$")}]})
}

impl Definitions {
    fn reference(name: &str) -> Value {
        json!({"$ref": format!("#/definitions/{name}")})
    }

    fn define(&mut self, name: &str, schema: Value) -> Value {
        let name = name.replace(' ', "_").replace('\'', "");
        self.0.insert(name.clone(), schema);
        Self::reference(&name)
    }

    /// Defines a schema that accepts a single item, or lists of items nested to any depth.
    fn list(&mut self, item: Value) -> Value {
        let name = format!("list_{}", self.0.len());
        self.define(&name, json!({"anyOf": [item, {"type": "array", "items": Self::reference(&name)}]}))
    }

    fn object(&mut self, block: &Block) -> Value {
        let properties = block.fields.iter().map(|field| {
            (field.name.to_owned(), json!({"description": field.meaning, "allOf": [self.shape(&field.shape)]}))
        });
        let properties: Map<_, _> = properties.collect();
        let required: Vec<_> = block.fields.iter().filter(|field| field.required).map(|field| field.name).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }

    fn block(&mut self, block: &Block) -> Value {
        let object = self.object(block);
        self.define(block.name, object)
    }

    fn patterns(&mut self) -> Value {
        let pattern = self.shape(&Shape::Pattern);
        self.list(pattern)
    }

    fn facts(&mut self, vocabulary: Vocabulary) -> Value {
        let patterns = self.patterns();
        let facts = vocabulary.matchable().map(|fact| {
            (fact.name.to_owned(), json!({"description": fact.meaning, "examples": fact.words(), "allOf": [patterns]}))
        });
        let mut properties: Map<_, _> = facts.collect();
        let mut of_account = self.shape(&Shape::TagPatterns);
        of_account["description"] = "Tags that the AWS account must have, as a map from key to value patterns.".into();
        properties.insert(ACCOUNT_TAGS.into(), of_account);
        if vocabulary.has_tags {
            let mut tags = or_list_of_one(json!({"type": "object", "additionalProperties": patterns}));
            tags["description"] = "Tags that the resource must have, as a map from key to value patterns.".into();
            if vocabulary.has_parent {
                let members = json!({"id": patterns, "tags": tags});
                let mut parent =
                    or_list_of_one(json!({"type": "object", "properties": members, "additionalProperties": false}));
                parent["description"] = "The resource that this resource is attached to or was created from.".into();
                properties.insert("parent".into(), parent);
            }
            properties.insert("tags".into(), tags);
        }
        self.define(
            &format!("facts of {}", vocabulary.name),
            json!({"type": "object", "properties": properties, "additionalProperties": false}),
        )
    }

    fn shape(&mut self, shape: &Shape) -> Value {
        match shape {
            Shape::Text => text(),
            Shape::Boolean => {
                json!({"anyOf": [{"type": "boolean"}, words(&["true", "false", "yes", "no"])["anyOf"][1]]})
            }
            Shape::Number(least, most) => {
                let integer = json!({"type": "integer", "minimum": least, "maximum": most});
                json!({"anyOf": [integer, {"type": "string", "pattern": "^[0-9]+$"}]})
            }
            Shape::Date => json!({"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}"}),
            Shape::Word(choices) => or_list_of_one(words(choices)),
            Shape::Tags => or_list_of_one(json!({"type": "object", "additionalProperties": text()})),
            Shape::TagValues => or_list_of_one(json!({"type": "object", "additionalProperties": self.list(text())})),
            Shape::NamedBlocks(block) => {
                or_list_of_one(json!({"type": "object", "additionalProperties": self.shape(&Shape::Block(block))}))
            }
            Shape::Pattern => {
                let mut one_field = self.object(&PATTERN);
                one_field["minProperties"] = 1.into();
                one_field["maxProperties"] = 1.into();
                json!({"anyOf": [text(), self.define(PATTERN.name, one_field)]})
            }
            Shape::TagPatterns => or_list_of_one(json!({"type": "object", "additionalProperties": self.patterns()})),
            Shape::Lookups => {
                or_list_of_one(json!({"type": "object", "additionalProperties": self.shape(&Shape::Tags)}))
            }
            Shape::TagPairs => {
                let values = self.list(text());
                let pair = self.block(&PAIR);
                let map = or_list_of_one(json!({"type": "object", "additionalProperties": values}));
                json!({"anyOf": [map, self.list(pair)]})
            }
            Shape::Match(vocabulary) => or_list_of_one(self.facts(vocabulary())),
            Shape::Block(block) => or_list_of_one(self.block(block)),
            Shape::List(item) => {
                let item = match item {
                    Shape::Block(block) => self.block(block),
                    Shape::Match(vocabulary) => self.facts(vocabulary()),
                    other => self.shape(other),
                };
                self.list(item)
            }
        }
    }
}
