//! An explanation as one self-contained page.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use super::explain::Listing;
use super::{Explanation, Place, Source};

/// The page's style and script. No text of the user's goes into either.
const STYLE: &str = include_str!("html/page.css");
const SCRIPT: &str = include_str!("html/page.js");

/// Text that stays text in an element or a quoted attribute.
fn escaped(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    })
}

/// The lines of one function.
struct Excerpt {
    source: Arc<Source>,
    /// The number of the first line in its file, and on the page.
    first_line: usize,
    first_row: usize,
    /// The offset of each line, and then that of the end.
    starts: Vec<usize>,
}

impl Excerpt {
    fn of(place: &Place, first_row: usize) -> Excerpt {
        let text = &place.source.text;
        let start = text[..place.span.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let breaks = text[start..].match_indices(['\n', '\r']).map(|(at, _)| start + at);
        let mut starts = vec![start];
        for at in breaks.filter(|&at| !text[at..].starts_with("\r\n")).chain([text.len()]) {
            starts.push(text.len().min(at + 1));
            if at >= place.span.end {
                break;
            }
        }
        Excerpt { source: place.source.clone(), first_line: place.line().0, first_row, starts }
    }

    /// The row of the page on which `place` starts, if that is in this excerpt.
    fn row(&self, place: &Place) -> Option<usize> {
        let line = self.starts.partition_point(|&start| start <= place.span.start);
        let is_here =
            Arc::ptr_eq(&self.source, &place.source) && (1..self.starts.len()).contains(&line);
        is_here.then(|| self.first_row + line - 1)
    }
}

struct Page<'a> {
    explanation: &'a Explanation,
    excerpts: Vec<Excerpt>,
}

impl Explanation {
    /// A page with the source, the notes, the rules that fired, the IR after each pass and the
    /// machine code. Choosing a line in any of them marks what it is linked to in the others.
    pub fn html(&self) -> String {
        let functions = self.kernel.interface.definitions.iter().map(|it| it.extent());
        let mut page = Page { explanation: self, excerpts: Vec::new() };
        // A function that was built has no source but the places of its notes.
        for place in functions.chain(self.notes.iter().map(|note| note.place.clone())) {
            if page.row(&place).is_none() {
                let rows = page.excerpts.last().map_or(0, |it| it.first_row + it.starts.len());
                page.excerpts.push(Excerpt::of(&place, rows));
            }
        }
        page.to_string()
    }
}

impl Page<'_> {
    fn row(&self, place: &Place) -> Option<usize> {
        self.excerpts.iter().find_map(|excerpt| excerpt.row(place))
    }

    fn source(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut notes =
            Vec::from_iter(self.explanation.notes.iter().map(|it| (self.row(&it.place), it)));
        notes.sort_by_key(|(row, _)| *row);
        let mut notes = notes.into_iter().peekable();
        for Excerpt { source, first_line, first_row, starts } in &self.excerpts {
            writeln!(f, "<h2>{}</h2>", escaped(&source.path))?;
            for (line, span) in starts.windows(2).enumerate() {
                let (row, text) =
                    (first_row + line, escaped(source.text[span[0]..span[1]].trim_end()));
                let number = first_line + line;
                writeln!(
                    f,
                    r#"<div class="line" data-row="{row}" data-number="{number}">{text}</div>"#
                )?;
                while let Some((_, note)) = notes.next_if(|(at, _)| *at == Some(row)) {
                    let class = if note.is_vectorised { "note vectorised" } else { "note" };
                    writeln!(f, r#"<p class="{class}">{}</p>"#, escaped(&note.text))?;
                }
            }
        }
        Ok(())
    }

    fn listing(&self, f: &mut fmt::Formatter<'_>, listing: &Listing) -> fmt::Result {
        let interface = &self.explanation.kernel.interface;
        for (text, origin) in &listing.lines {
            f.write_str(r#"<div class="line""#)?;
            if let Some(place) = interface.place(*origin)
                && let Some((excerpt, row)) =
                    self.excerpts.iter().find_map(|it| Some((it, it.row(place)?)))
            {
                let number = excerpt.first_line + row - excerpt.first_row;
                write!(f, r#" data-row="{row}" data-number="{number}""#)?;
            }
            writeln!(f, ">{}</div>", escaped(text))?;
        }
        Ok(())
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (heading, assembly) =
            (escaped(&self.explanation.heading), self.explanation.machine_code());
        let Explanation { rules, stages, .. } = self.explanation;
        let listings = [rules].into_iter().chain(stages).chain([&assembly]);
        let listings = Vec::from_iter(listings.filter(|it| !it.lines.is_empty()));

        writeln!(f, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width">"#)?;
        writeln!(f, "<title>{heading}</title>\n<style>\n{STYLE}</style>\n<h1>{heading}</h1>")?;
        writeln!(f, "<main>\n<section id=\"source\">")?;
        self.source(f)?;
        writeln!(f, "</section>\n<section id=\"code\">\n<nav>")?;
        for listing in &listings {
            writeln!(f, "<button>{}</button>", listing.name)?;
        }
        writeln!(f, "</nav>")?;
        for listing in listings {
            writeln!(f, r#"<article aria-label="{}">"#, listing.name)?;
            self.listing(f, listing)?;
            writeln!(f, "</article>")?;
        }
        writeln!(f, "</section>\n</main>\n<script>\n{SCRIPT}</script>\n</html>")
    }
}
