//! Programs that run a command for each of many inputs: `find`, `xargs` and `parallel`.

use super::{Command, Shell};
use crate::files::Touch;
use crate::words::listed;
use crate::{Action, Effect, UNKNOWN};

const MAX_ITEMS: usize = 64;

impl Shell<'_> {
    pub(super) fn find(&mut self, command: &Command) -> String {
        let words: Vec<&String> = command.arguments.iter().skip_while(|word| listed("-H -L -P", word)).collect();
        let mut roots: Vec<&str> =
            words.iter().map(|word| word.as_str()).take_while(|word| !word.starts_with(['-', '(', '!'])).collect();
        if roots.is_empty() {
            roots.push(".");
        }
        let names: Vec<&str> = command
            .options
            .iter()
            .filter(|option| listed("-name -iname", &option.name))
            .filter_map(|option| option.next.as_deref())
            .collect();
        let is_narrowed = !command.has("-not")
            && !words.iter().any(|word| *word == "!")
            && (!command.has("-o -or") || words.iter().any(|word| *word == "(") && !command.has("-prune"));
        let names = if names.is_empty() || !is_narrowed { vec!["*"] } else { names };
        let found: Vec<String> = roots
            .iter()
            .flat_map(|root| names.iter().map(move |name| format!("{root}/{name}")))
            .take(MAX_ITEMS * MAX_ITEMS)
            .collect();

        roots
            .iter()
            .for_each(|root| self.touch(Touch::List, &Effect::new(Action::Read, "search for files by name"), root));
        let mut rest = words.into_iter();
        while let Some(word) = rest.next() {
            match word.as_str() {
                "-name" | "-iname" | "-path" | "-ipath" | "-regex" | "-printf" => drop(rest.next()),
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    rest.next().into_iter().for_each(|path| self.touch(Touch::Write, &Touch::Write.effect(), path))
                }
                "-delete" => {
                    let effect = Effect::new(Action::Delete, "delete every file that a search finds");
                    found.iter().for_each(|path| self.touch(Touch::Delete, &effect, path));
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let inner: Vec<String> = rest.by_ref().take_while(|word| !listed("; +", word)).cloned().collect();
                    self.for_each_item(&inner, "{}", &found);
                }
                _ => {}
            }
        }
        found.join("\n")
    }

    pub(super) fn xargs(&mut self, words: &[String], input: Option<&str>) -> String {
        let command =
            Command::with_values(words, "-I -J -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file");
        let own = command.head(0);
        let input = input.filter(|_| !own.has("-a --arg-file"));
        let placeholder = own.values("-I -J --replace").next().unwrap_or("{}");
        self.for_each_item(command.tail(0), placeholder, &items(input))
    }

    pub(super) fn parallel(&mut self, words: &[String], input: Option<&str>) -> String {
        let mut groups = words.split(|word| word.starts_with(":::"));
        let command = Command::with_values(
            groups.next().unwrap_or_default(),
            "-j --jobs -n -N -I -S -a --sshlogin --colsep --delay --timeout --joblog",
        );
        let listed_items: Vec<String> = groups.flatten().cloned().collect();
        let is_listed = !listed_items.is_empty() && !words.iter().any(|word| word == "::::");
        let items = if is_listed { listed_items } else { items(input) };
        let line = command.tail(0).join(" ");
        for item in &items {
            let is_shell = command.operand(0).is_some_and(|program| listed(super::programs::SHELLS, program));
            if is_shell {
                self.for_each_item(command.tail(0), "{}", std::slice::from_ref(item));
                continue;
            }
            let filled = line.replace("{}", item).replace("{1}", item).replace("{.}", item);
            let line = if filled == line { format!("{line} {item}") } else { filled };
            self.script_apart(&line);
        }
        UNKNOWN.into()
    }

    fn for_each_item(&mut self, words: &[String], placeholder: &str, items: &[String]) -> String {
        if words.is_empty() {
            return items.join(" ");
        }
        if words.iter().any(|word| word.contains(placeholder)) {
            for item in items {
                let words: Vec<String> = words.iter().map(|word| word.replace(placeholder, item)).collect();
                self.subshell(|shell| shell.run(&words, &[], None));
            }
        } else {
            self.subshell(|shell| shell.run(&[words, items].concat(), &[], None));
        }
        UNKNOWN.into()
    }
}

fn items(input: Option<&str>) -> Vec<String> {
    let items: Vec<String> =
        input.unwrap_or_default().split_whitespace().take(MAX_ITEMS + 1).map(str::to_owned).collect();
    if items.is_empty() || items.len() > MAX_ITEMS { vec![UNKNOWN.into()] } else { items }
}
