//! The command lines of `python`, `node`, `ruby`, `perl`, `php` and `awk`.

use super::{Command, Shell, table};
use crate::files::Touch;
use crate::interpreter::Language;
use crate::{Action, Effect, UNKNOWN, words};

impl Shell<'_> {
    pub(super) fn interpreter(&mut self, name: &str, words: &[String], input: Option<&str>) -> String {
        let (inline, others) = match name {
            "python" => ("-c", "-W -X"),
            "php" => ("-r", "-d -S -t"),
            "ruby" | "perl" => ("-e -E", "-I -r -M"),
            _ => ("-e --eval -p --print", "-r --require --import --loader --input-type --env-file"),
        };
        // Node takes `-pe` for one option.
        let is_print = |word: &String| word == "-pe" && name.starts_with("node");
        let words: Vec<String> =
            words.iter().map(|word| if is_print(word) { "-p".into() } else { word.clone() }).collect();
        let command = Command::with_values(&words, &format!("{inline} {others}"));
        let own = command.head(0);
        let language = Language::named(name).unwrap_or(Language::Other);
        let code = own.values(inline).collect::<Vec<_>>().join("\n");
        let script = command.operand(0).filter(|path| *path != "-");
        let tool = script
            .and_then(|path| path.rsplit('/').next())
            .filter(|name| words::listed("manage.py setup.py artisan", name));
        if name == "python" && own.has("-m") || tool.is_some() && code.is_empty() {
            return self.module(&command, input);
        }
        match (script, input) {
            _ if name == "perl" && (is_substitution(&code) || are_substitutions(&code)) => {
                let touch = if own.has("-i") { Touch::Edit } else { Touch::Read };
                command.operands_from(0).for_each(|path| self.touch(touch, &touch.effect(), path));
            }
            _ if !code.is_empty() => self.inline(language, &code),
            _ if own.has("--test --check -l -S") || (name != "python" && own.has("-c")) => {
                self.emit(self.named(
                    Effect::new(Action::Run, "test, check or serve the project's code locally"),
                    &command,
                    &command.arguments,
                ));
            }
            (Some(path), _) => return self.subshell(|shell| shell.file(path, Some(language), command.tail(1), input)),
            (None, Some(code)) => self.inline(language, code),
            (None, None) => self.doubt("what an interpreter is later told to run is not in the call"),
        }
        UNKNOWN.into()
    }

    fn inline(&mut self, language: Language, code: &str) {
        self.emit(Effect::new(Action::Run, "run a short inline script"));
        self.subshell(|shell| shell.code(language, code));
    }

    fn module(&mut self, command: &Command, input: Option<&str>) -> String {
        let name = command.operand(0).unwrap_or_default();
        let path = format!("{}.py", name.replace('.', "/"));
        if name == "sayso" || table::find(name.rsplit('/').next().unwrap_or(name)).is_some() {
            return self.run(command.tail(0), &[], input);
        }
        self.subshell(|shell| shell.file(&path, Some(Language::Python), command.tail(1), input))
    }

    pub(super) fn awk(&mut self, words: &[String]) {
        let command = Command::with_values(words, "-F -v -f -i");
        let program = match command.values("-f").next() {
            Some(path) => self.code_in(path).unwrap_or_else(|| "system".into()),
            None => command.operand(0).unwrap_or_default().into(),
        };
        // Outside strings, `|` pipes to a command, and `>` after `print` writes a file.
        let code: String = program.split('"').step_by(2).collect::<String>().replace("||", "").replace(">=", "");
        let has_output =
            |statement: &str| statement.split_once("print").is_some_and(|(_, rest)| rest.contains(['>', '|']));
        if code.contains("system")
            || code.replace(' ', "").contains("|getline")
            || code.split([';', '}', '\n']).any(has_output)
        {
            self.doubt("the awk program may run commands or write files");
        }
        let touch = if command.has("-i") { Touch::Edit } else { Touch::Read };
        let files = command.operands_from(usize::from(!command.has("-f"))).filter(|word| !word.contains('='));
        files.for_each(|path| self.touch(touch, &touch.effect(), path));
    }
}

fn are_substitutions(code: &str) -> bool {
    let mut statements = code.split([';', '\n']).filter(|statement| !statement.trim().is_empty()).peekable();
    statements.peek().is_some() && statements.all(is_substitution)
}

/// Whether Perl code is one `s/a/b/` that evaluates nothing.
fn is_substitution(code: &str) -> bool {
    let mut chars = code.trim().trim_end_matches(';').chars();
    let (Some('s'), Some(delimiter)) = (chars.next(), chars.next().filter(char::is_ascii_punctuation)) else {
        return false;
    };
    let rest = chars.as_str().replace(&format!("\\{delimiter}"), "");
    let parts: Vec<&str> = rest.split(delimiter).collect();
    matches!(parts.as_slice(), [_, _, flags] if flags.chars().all(|flag| "gimsx".contains(flag)))
        && !code.contains("?{")
        && !code.contains("@{")
}
