//! Numbers as people write them.

/// What comes between a number's whole part and its fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// Spaces of four widths, and the Swiss apostrophes.
const GROUPERS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

impl DecimalMark {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }

    pub(super) fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    pub(super) fn symbol(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    /// The finite number that `cell` is with this mark.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let is_plain = self == Self::Point || !cell.contains('.');
        let plain = is_plain.then(|| cell.parse().ok()).flatten();
        let number: f64 = plain.or_else(|| self.respell(cell)?.parse().ok())?;
        number.is_finite().then_some(number)
    }

    /// `cell` as Rust would have it, if its thousands are well grouped.
    fn respell(self, cell: &str) -> Option<String> {
        let (sign, digits) = match cell.strip_prefix(['-', '−']) {
            Some(digits) => ("-", digits),
            None => ("+", cell.strip_prefix('+').unwrap_or(cell)),
        };
        let (whole, fraction) = digits.split_once(self.symbol()).unzip();
        let whole = whole.unwrap_or(digits);
        let is_grouper = |letter| letter == self.other().symbol() || GROUPERS.contains(&letter);
        let mut spelled = String::from(sign);
        match whole.chars().find(|&letter| is_grouper(letter)) {
            None => spelled += whole,
            Some(grouper) => {
                for (at, group) in whole.split(grouper).enumerate() {
                    let fits = match at {
                        0 => (1..=3).contains(&group.len()) && !group.starts_with('0'),
                        _ => group.len() == 3,
                    };
                    if !fits || !group.bytes().all(|byte| byte.is_ascii_digit()) {
                        return None;
                    }
                    spelled += group;
                }
            }
        }
        if let Some(fraction) = fraction {
            spelled.extend([".", fraction]);
        }
        Some(spelled)
    }
}

/// What a cell says of the decimal mark.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Text,
    /// It is the same number with either, as `12` is.
    Either(f64),
    /// It is a number with only this one, as `1.5` and `1,234,567` are with a point.
    Only(DecimalMark),
    /// It is one number with a point and another with a comma, as `1,234` is.
    Ambiguous(f64, f64),
}

impl Reading {
    pub(super) fn of(cell: &str) -> Self {
        use DecimalMark::{Comma, Point};

        match (Point.parse(cell), Comma.parse(cell)) {
            (None, None) => Self::Text,
            (Some(_), None) => Self::Only(Point),
            (None, Some(_)) => Self::Only(Comma),
            (Some(first), Some(second)) if first == second => Self::Either(first),
            (Some(first), Some(second)) => Self::Ambiguous(first, second),
        }
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    DecimalMark::Point.parse(cell).is_some() || DecimalMark::Comma.parse(cell).is_some()
}
