//! Turns a table's row and a command's operands into effects.

use super::table::{Operands, Program, Row, RowAction};
use super::{Command, Shell};
use crate::files::Touch;
use crate::words::{self, listed};
use crate::{Action, Effect, Harm, UNKNOWN, http, sql};

impl Shell<'_> {
    pub(super) fn by_table(&mut self, name: &str, table: &Program, command: &Command, input: Option<&str>) -> String {
        let mut command = command.clone();
        if name == "git" {
            self.name_pushed_branch(&mut command);
        }
        // BSD's `sed -i ''` has an empty suffix before the script.
        if name == "sed" && command.operand(0) == Some("") {
            command.operands.remove(0);
        }
        let Some((row, subcommand)) = table.row(&command) else {
            // A task that no row knows by name is judged by its contents.
            if self.task(name, &command) {
                self.emit(self.named(
                    Effect::new(Action::Run, "run one of the project's tasks"),
                    &command,
                    &command.arguments,
                ));
                return UNKNOWN.into();
            }
            let shown = words::excerpt(&format!("{} {}", command.program, command.arguments.join(" ")));
            self.unfamiliar(&command, format!("`{shown}` is not a use of `{name}` that Sayso knows"));
            return UNKNOWN.into();
        };
        if name == "read" {
            let value = input
                .filter(|text| !text.trim().contains(' '))
                .map_or_else(|| UNKNOWN.into(), |text| text.trim().replace('\n', " "));
            command.operands_from(0).for_each(|variable| self.assign(variable, &value));
        }
        let own = row.wrapped_from().map_or_else(|| command.clone(), |index| command.head(index));
        let output = self.output(name, &command, input);
        let inner = self.subshell(|shell| {
            own.values(&table.chdir).for_each(|dir| shell.change_dir(dir));
            let mut effect = shell.row_effect(table, row, &own, subcommand);
            if row.operands == Operands::Names
                && effect.action != Action::Read
                && row.harm == Harm::None
                && table.could_be_worse(&command, row)
            {
                effect = effect.doubting(format!("an argument of `{name}` is known only at run time"));
            }
            shell.options(table, &own, &effect);
            shell.task(name, &command);
            shell.carried(name, row, &command, input);
            shell.operands(row, &command, subcommand, effect, own.values(&table.sql).next().is_some(), input)
        });
        if let ("tee", Some(text)) = (name, input) {
            command.operands_from(0).for_each(|path| drop(self.written.insert(self.resolved(path), text.into())));
        }
        inner.unwrap_or(output)
    }

    /// The code, patch or file that a command carries where no key of its table can say so.
    fn carried(&mut self, name: &str, row: &Row, command: &Command, input: Option<&str>) {
        match (name, command.operand(0)) {
            ("trap", Some(code)) if code != "-" => self.script_apart(code),
            ("git", Some("rebase")) => {
                let given = command.options.iter().filter(|option| option.name == "-x");
                given.filter_map(|option| option.next.as_deref()).for_each(|code| self.script_apart(code));
            }
            ("gh" | "glab", subcommand) => {
                let fields = command.values("-F --field").filter_map(|value| match value.split_once('=') {
                    Some((_, own)) => own.strip_prefix('@'),
                    None => (subcommand != Some("api") && row.action != RowAction::Some(Action::Read)).then_some(value),
                });
                let has_assets = subcommand == Some("release")
                    && command.operand(1).is_some_and(|verb| listed("create upload", verb));
                // An asset may have a label after `#`.
                let assets =
                    command.operands_from(3).filter(|_| has_assets).filter_map(|asset| asset.split('#').next());
                fields
                    .chain(assets)
                    .filter(|path| *path != "-")
                    .for_each(|path| self.touch(Touch::Read, &Touch::Read.effect(), path));
            }
            ("git" | "patch", _) if row.does.starts_with("apply a patch") => {
                let files = command.operands_from(1).filter(|path| *path != "-").chain(command.values("-i --input"));
                let patches: Vec<String> = files.filter_map(|path| self.contents(path)).collect();
                for patch in patches.iter().map(String::as_str).chain(input) {
                    if crate::patch::looks_like_patch(patch) || patch.contains("\n+++ ") {
                        self.patch(patch);
                    } else if patch.contains(super::DOWNLOADED) {
                        self.doubt("the downloaded patch is not in the call");
                    }
                }
            }
            _ => {}
        }
    }

    fn row_effect(&self, table: &Program, row: &Row, command: &Command, subcommand: usize) -> Effect {
        let action = if let RowAction::Some(action) = row.action { action } else { Action::Read };
        let data: Vec<&str> =
            [&table.text, &table.sql, &table.shell].iter().flat_map(|names| command.values(names)).collect();
        let shows_operands = matches!(row.operands, Operands::Names | Operands::Host | Operands::RemoteCommand);
        let mut hidden: Vec<usize> =
            command.operands.iter().skip(subcommand).filter(|_| !shows_operands).map(|(at, _)| *at).collect();
        if row.operands == Operands::NameSql || (row.operands == Operands::TextWrite && action == Action::Grant) {
            hidden = hidden.into_iter().skip(1).collect();
        }
        let is_shown = |(at, word): &(usize, &String)| {
            hidden.binary_search(at).is_err() && !data.iter().any(|data| !data.is_empty() && word.ends_with(data))
        };
        let shown: Vec<String> =
            command.arguments.iter().enumerate().filter(is_shown).map(|(_, word)| word.clone()).collect();
        let mut effect = self.named(Effect { harm: row.harm, ..Effect::new(action, &row.does) }, command, &shown);
        effect.hosts.extend(command.values(&table.hosts).filter_map(http::host));
        if action == Action::Send {
            effect.prose.extend(command.values(&table.text).map(str::to_owned));
        }
        effect
    }

    /// The effects of options whose values are files, SQL or commands.
    fn options(&mut self, table: &Program, command: &Command, effect: &Effect) {
        for path in command.values(&table.reads) {
            self.touch(Touch::Read, &Touch::Read.effect(), path);
            if !table.sql.is_empty() && path != "-" {
                let text = self.code_in(path);
                self.sql(text.as_deref(), effect);
            }
        }
        command.values(&table.writes).for_each(|path| self.touch(Touch::Write, &Touch::Write.effect(), path));
        command.values(&table.sql).for_each(|text| self.sql(Some(text), effect));
        for code in command.values(&table.shell) {
            self.script_apart(code);
        }
    }

    /// Returns what a wrapped command would print.
    fn operands(
        &mut self,
        row: &Row,
        command: &Command,
        subcommand: usize,
        mut effect: Effect,
        has_sql: bool,
        input: Option<&str>,
    ) -> Option<String> {
        let skipped = usize::from(matches!(row.operands, Operands::TextRead | Operands::TextWrite | Operands::NameSql));
        let operands: Vec<&str> = command.operands_from(subcommand + skipped).collect();
        let touch = match row.operands {
            Operands::Read | Operands::TextRead => Some(Touch::Read),
            Operands::Write | Operands::TextWrite => Some(Touch::Edit),
            Operands::Delete => Some(Touch::Delete),
            Operands::List => Some(Touch::List),
            Operands::Erase => Some(Touch::Erase),
            _ => None,
        };
        match (touch, row.operands) {
            // A program that packs or converts files reads them, whatever it writes elsewhere.
            (Some(Touch::Read), _) if effect.action == Action::Write => {
                operands.iter().for_each(|path| self.touch(Touch::Read, &Touch::Read.effect(), path));
            }
            (Some(touch), _) if !operands.is_empty() => {
                operands.iter().for_each(|path| self.touch(touch, &effect, path));
                return None;
            }
            // A filter in a pipe touches nothing.
            (Some(Touch::Read), _) if input.is_some() && effect.action == Action::Read => return None,
            (_, Operands::Copy | Operands::Move) if operands.len() > 1 => {
                self.copy(&effect, &operands, row.operands == Operands::Move);
                return None;
            }
            (_, Operands::Host) => {
                let hosts = operands.iter().filter(|word| word.contains(['.', ':', UNKNOWN]) || **word == "localhost");
                effect.hosts.extend(hosts.filter_map(|address| http::host(address)));
            }
            (_, Operands::Sql | Operands::NameSql) if !has_sql => {
                let statements = if operands.is_empty() { Vec::from_iter(input) } else { operands };
                statements.iter().for_each(|text| self.sql(Some(text), &effect));
                if !statements.is_empty() {
                    return None;
                }
            }
            _ if has_sql => return None,
            (_, Operands::Names)
                if effect.action == Action::Run && input.is_some_and(|text| sql::parsed(text).is_some()) =>
            {
                self.sql(input, &effect);
            }
            _ => {}
        }
        if row.action != RowAction::None {
            self.emit(effect);
        }
        self.wrapped(row, command, input)
    }

    fn wrapped(&mut self, row: &Row, command: &Command, input: Option<&str>) -> Option<String> {
        let index = row.wrapped_from()?;
        if row.operands == Operands::Script {
            return Some(self.executable(command.operand(index - 1)?, command.tail(index), input));
        }
        if row.operands == Operands::RemoteCommand {
            self.enter(command.operand(index - 1)?);
        }
        let words = command.tail(index);
        let is_setting = |word: &&String| {
            word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
        };
        let (settings, words) = words.split_at_checked(words.iter().take_while(is_setting).count())?;
        let mut words = words.to_vec();
        match words.as_mut_slice() {
            [line] if line.contains(' ') => return Some(self.script(line, input)),
            // `npx prettier@3` runs `prettier`.
            [program, ..] if !program.starts_with('@') => program.truncate(program.find('@').unwrap_or(program.len())),
            _ => {}
        }
        Some(self.run(&words, settings, input))
    }

    fn copy(&mut self, effect: &Effect, operands: &[&str], is_move: bool) {
        let Some((destination, sources)) = operands.split_last() else { return };
        let is_remote = |path: &str| path.split('/').next().is_some_and(|start| start.contains(':') && start.len() > 2);
        let mut effect = effect.clone();
        for remote in operands.iter().filter(|path| is_remote(path)) {
            effect.hosts.extend(http::host(remote));
            effect.names.push((*remote).into());
            effect.details.push(words::readable(remote));
        }
        if !is_remote(destination) && sources.iter().any(|source| is_remote(source)) && effect.action == Action::Send {
            (effect.action, effect.does) = (Action::Write, "download files from a remote server".into());
        }
        let is_folder = destination.ends_with('/')
            || sources.len() > 1
            || listed(". .. ~ /tmp", destination)
            || self.place.is_dir(&self.resolved(destination));
        for source in sources {
            let text = self.contents(source);
            if is_remote(source) {
            } else if is_move {
                let touch = if *destination == "/dev/null" { Touch::Delete } else { Touch::MoveAway };
                self.touch(touch, &touch.effect(), source);
            } else {
                self.touch(Touch::Read, &Effect::new(Action::Read, "read and copy a file"), source);
            }
            if is_remote(destination) {
                let mut effect = Effect { action: effect.action.max(Action::Send), ..effect.clone() };
                effect.mentions.extend(self.targets(source));
                effect.details.push(words::readable(source));
                self.emit(effect);
                continue;
            }
            let name = source.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
            let path = if is_folder {
                format!("{destination}/{}", name.trim_start_matches(".."))
            } else {
                (*destination).into()
            };
            if is_move && self.targets(source).iter().any(|target| !target.is_disposable(self.place)) {
                let moved = self.place.target(&self.scope.dir, &path);
                self.expanded_bytes += self.sheltering.len() * 64;
                self.sheltering.extend(moved.is_disposable(self.place).then_some(moved.path));
            }
            let touch = if *source == "/dev/null" { Touch::Erase } else { Touch::Write };
            self.touch(touch, &effect, &path);
            self.written.extend(text.map(|text| (self.resolved(&path), text)));
        }
    }

    /// The effects of SQL that `client` sends, with the database that the client names.
    fn sql(&mut self, text: Option<&str>, client: &Effect) {
        let Some(text) = text else { return self.doubt("the SQL that it runs is not in the call") };
        if self.is_hidden_code(text) {
            return;
        }
        for mut effect in sql::describe_session(text) {
            effect.details.extend(client.details.iter().cloned());
            effect.names.extend(client.names.iter().cloned());
            effect.hosts.clone_from(&client.hosts);
            effect.mentions.clone_from(&client.mentions);
            self.emit(effect);
        }
    }
}
