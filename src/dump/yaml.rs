//! Figures from the YAML in which AMD and Intel describe their kernels.
//!
//! Both are machine-written with one `key: value` on a line, so lines are all that is parsed.

/// The lines of one item of a list.
pub(super) struct Record(String);

/// The items of the list under this top-level key.
pub(super) fn records(text: &str, list: &str) -> Vec<Record> {
    let (mut records, mut inside) = (Vec::new(), false);
    for line in text.lines() {
        if !inside {
            inside = line.trim() == list;
        } else if !line.starts_with(' ') {
            break;
        } else if line.starts_with("  - ") {
            records.push(Record(line.into()));
        } else if let Some(Record(lines)) = records.last_mut() {
            *lines += &format!("\n{line}");
        }
    }
    records
}

/// A line's depth, key and value.
fn field(line: &str) -> (usize, &str, &str) {
    let field = line.trim_start_matches(' ').trim_start_matches('-');
    let field = field.trim_start_matches(' ');
    let (key, value) = field.split_once(':').unwrap_or(("", field));
    let value = value.trim().trim_start_matches('\'').trim_end_matches('\'');
    (line.len() - field.len(), key, value)
}

impl Record {
    /// The value of the least nested field with this key: the kernel's name, not an argument's.
    pub fn text(&self, wanted: &str) -> Option<&str> {
        let (mut least, mut found) = (usize::MAX, None);
        for line in self.0.lines() {
            let (depth, key, value) = field(line);
            if key == wanted && depth < least {
                (least, found) = (depth, Some(value));
            }
        }
        found
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.text(key)?.parse().ok()
    }

    /// Three numbers, as `[ 8, 1, 1 ]` or on the lines that follow.
    pub fn triple(&self, wanted: &str) -> Option<[u64; 3]> {
        let (mut inside, mut numbers) = (false, Vec::new());
        for line in self.0.lines() {
            let (_, key, value) = field(line);
            inside |= key == wanted;
            for word in value
                .trim_start_matches('[')
                .trim_end_matches(']')
                .split(',')
            {
                if inside && !word.is_empty() {
                    numbers.push(word.trim().parse().ok()?);
                }
                if let [x, y, z] = numbers[..] {
                    return Some([x, y, z]);
                }
            }
        }
        None
    }

    /// The first `size` after a field with this key and value.
    pub fn size_after(&self, key: &str, value: &str) -> Option<u64> {
        let mut after = false;
        for line in self.0.lines() {
            let field = field(line);
            after |= field.1 == key && field.2 == value;
            if after && field.1 == "size" {
                return field.2.parse().ok();
            }
        }
        None
    }
}
