//! Strings and heredocs with `${…}` in them.

use hcl_edit::template::{Element, HeredocTemplate, StringTemplate, Template};

use super::coerce::normalised;
use super::evaluate::Evaluator;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::{At, Val};

/// An interpolation's result, or written text up to the end of a line.
struct Piece {
    text: String,
    is_written: bool,
    starts_line: bool,
}

impl Piece {
    /// None where the piece has no say in how far a heredoc is indented.
    fn indent(&self) -> Option<usize> {
        let is_blank_line = self.is_written && self.text.ends_with('\n') && self.text.trim().is_empty();
        if !self.starts_line || is_blank_line {
            None
        } else if self.is_written {
            Some(self.text.chars().take_while(|c| c.is_whitespace()).count())
        } else {
            Some(0)
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn string(&mut self, template: &'a StringTemplate, at: At) -> Outcome {
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.value(&only.expr);
        }
        let mut text = String::new();
        for element in template.iter() {
            text += &self.element(element, at)?;
        }
        Ok(Val::text(at, normalised(&text)))
    }

    pub fn heredoc(&mut self, heredoc: &'a HeredocTemplate, at: At) -> Outcome {
        let pieces = self.pieces(&heredoc.template, at)?;
        let is_indented = self.written(heredoc).starts_with("<<-");
        let indent = if is_indented { pieces.iter().filter_map(Piece::indent).min().unwrap_or(0) } else { 0 };
        let mut text = String::new();
        for piece in &pieces {
            text.extend(piece.text.chars().skip(if piece.indent().is_some() { indent } else { 0 }));
        }
        Ok(Val::text(at, normalised(&text)))
    }

    /// From the file's text, since the parser removes other indentation than Terraform does.
    fn pieces(&mut self, template: &'a Template, at: At) -> Outcome<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut starts_line = true;
        for element in template {
            let text = self.element(element, at)?;
            if !element.is_literal() {
                pieces.push(Piece { text, is_written: false, starts_line });
                starts_line = false;
                continue;
            }
            for line in self.written(element).split_inclusive('\n') {
                self.budget().spend(at, 1)?;
                pieces.push(Piece {
                    text: line.replace("$${", "${").replace("%%{", "%{"),
                    is_written: true,
                    starts_line,
                });
                starts_line = line.ends_with('\n');
            }
        }
        Ok(pieces)
    }

    fn element(&mut self, element: &'a Element, at: At) -> Outcome<String> {
        match element {
            Element::Literal(text) => {
                self.budget().spend_on_text(at, text.len())?;
                Ok(text.to_string())
            }
            Element::Interpolation(piece) if !piece.strip.strip_start() && !piece.strip.strip_end() => {
                self.text(&piece.expr)
            }
            _ => Err(Obstacle::unknown("`%{…}` and `~` in a template are not evaluated")),
        }
    }
}
