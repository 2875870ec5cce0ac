//! Reads as much of Markdown as the manual uses.

pub struct Page {
    /// From the root of the repository.
    pub path: String,
    /// The lines outside blocks of code.
    pub prose: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// What follows the opening fence, such as `rust,ignore`.
    pub kind: String,
    /// The file that a comment `<!-- from PATH -->` names, on the line above.
    pub source: Option<String>,
    pub code: String,
}

impl Page {
    pub fn parse(path: &str, text: &str) -> Self {
        let (mut prose, mut blocks) = (Vec::<String>::new(), Vec::new());
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let Some(kind) = line.trim().strip_prefix("```") else {
                prose.push(line.to_owned());
                continue;
            };
            let above = prose.last().map_or("", |line| line.trim());
            let source = above.strip_prefix("<!-- from ");
            let code = lines.by_ref().take_while(|line| line.trim() != "```");
            blocks.push(Block {
                kind: kind.to_owned(),
                source: source.and_then(|rest| Some(rest.strip_suffix(" -->")?.to_owned())),
                code: code.flat_map(|line| [line, "\n"]).collect(),
            });
            prose.push(String::new());
        }
        let path = path.to_owned();
        Self {
            path,
            prose,
            blocks,
        }
    }

    /// Where its links and pictures point.
    pub fn targets(&self) -> Vec<&str> {
        let outside_code = (self.prose.iter()).flat_map(|line| line.split('`').step_by(2));
        let links = outside_code.flat_map(|text| text.split("](").skip(1));
        links
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .collect()
    }

    /// Whether a heading has this anchor, as GitHub and rustdoc spell them.
    pub fn has_anchor(&self, anchor: &str) -> bool {
        let spelt = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase();
            let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
            words.replace(is_dropped, "").replace(' ', "-")
        };
        (self.prose.iter()).any(|line| line.starts_with('#') && spelt(line) == anchor)
    }
}
