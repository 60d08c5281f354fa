//! Tells what kind of tool a call names, by its name and the shape of its arguments.

mod arguments;
mod described;
mod files;
mod generic;
mod outline;

use serde_json::Value;

pub(crate) use arguments::add_body;
pub use described::{Description, Descriptions};
pub use outline::{Outline, outline};

use crate::interpreter::Language;
use crate::shell::Shell;
use crate::words::{self, listed};
use crate::{Action, Call, Effect, Surroundings, http, patch, sql};

const SHELL_WORDS: &str = "bash shell sh zsh powershell terminal cmd command commands exec ssh monitor";
const COMMAND_KEYS: &str = "command cmd commands command_line script shell_command argv";
const DIRECTORY_KEYS: &str = "cwd workdir working_directory working_dir dir_path directory";
const URL_KEYS: &str = "url uri urls endpoint href link address";
/// The hosts' own bookkeeping, which touches nothing outside the conversation.
const BOOKKEEPING: &str = "todo_write todo_read write_todos update_plan update_todo exit_plan_mode enter_plan_mode \
    ask_user_question ask_user think sequentialthinking report_intent bash_output task_output task_create task_update \
    task_list task_get tool_search skill agent task kill_shell kill_bash task_stop \
    structured_output report_findings schedule_wakeup update_topic invoke_agent activate_skill complete_task read_background_output \
    read_bash stop_bash write_agent spawn_agent wait_agent close_agent fetch_copilot_cli_documentation";

/// A call, with what every kind of tool needs to describe it.
struct Tool<'a> {
    call: &'a Call,
    place: &'a Surroundings,
    described: &'a Descriptions,
    /// The words of its own name, without its server's.
    name: Vec<String>,
    server: Vec<String>,
    arguments: Vec<(&'a String, &'a Value)>,
}

pub(crate) fn describe(call: &Call, place: &Surroundings, described: &Descriptions) -> Vec<Effect> {
    let tool = Tool::new(call, place, described);
    let mut effects = match tool.described() {
        Some(description) => tool.generic(Some(description)),
        None => tool.by_shape().unwrap_or_else(|| tool.generic(None)),
    };
    for effect in &mut effects {
        effect.tool = [call.tool.clone(), server_and_name(call).1.into()];
    }
    effects
}

fn server_and_name(call: &Call) -> (&str, &str) {
    let qualified = call.tool.strip_prefix("mcp__").or(call.tool.strip_prefix("MCP:")).unwrap_or(&call.tool);
    qualified.split_once("__").unwrap_or(("", qualified))
}

impl<'a> Tool<'a> {
    fn new(call: &'a Call, place: &'a Surroundings, described: &'a Descriptions) -> Self {
        let (server, name) = server_and_name(call);
        let arguments = call.arguments.as_object().map(arguments::ordered).unwrap_or_default();
        Self { call, place, described, arguments, name: words::split(name), server: words::split(server) }
    }

    fn described(&self) -> Option<&'a Description> {
        self.described.of_tool(&self.call.tool, server_and_name(self.call).1)
    }

    fn by_shape(&self) -> Option<Vec<Effect>> {
        if self.server.is_empty() && listed(BOOKKEEPING, &self.name.join("_")) && self.call.description().is_none() {
            return Some(Vec::new());
        }
        self.patch()
            .or_else(|| self.keystrokes())
            .or_else(|| self.shell())
            .or_else(|| self.code())
            .or_else(|| self.sql())
            .or_else(|| self.web())
            .or_else(|| self.file())
    }

    fn is_named(&self, words: &str) -> bool {
        self.name.iter().any(|word| listed(words, word))
    }

    fn fields(&self) -> impl Iterator<Item = (String, &Value)> {
        self.arguments.iter().copied().map(|(key, value)| (words::split(key).join("_"), value))
    }

    fn values<'s>(&'s self, keys: &'s str) -> impl Iterator<Item = &'s Value> {
        self.fields().filter(|(key, value)| listed(keys, key) && !value.is_null()).map(|(_, value)| value)
    }

    /// The strings under any of `keys`, alone or in a list.
    fn texts<'s>(&'s self, keys: &'s str) -> impl Iterator<Item = &'s str> {
        self.values(keys)
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .filter_map(Value::as_str)
    }

    /// Adds to each effect the arguments that are not among `used`.
    fn with_rest(&self, mut effects: Vec<Effect>, used: &str) -> Vec<Effect> {
        let mut rest = Effect::default();
        for (key, value) in self.fields().filter(|(key, _)| !listed(used, key)) {
            arguments::add(&mut rest, &key, value);
        }
        if !self.server.is_empty() {
            rest.details.push(self.server.join(" "));
        }
        for effect in &mut effects {
            effect.details.extend(rest.details.iter().cloned());
            effect.names.extend(rest.names.iter().cloned());
            effect.hosts.extend(rest.hosts.iter().cloned());
            effect.amounts.extend(rest.amounts.iter().cloned());
        }
        effects
    }

    fn patch(&self) -> Option<Vec<Effect>> {
        let is_patch = |text: &&str| patch::looks_like_patch(text) || self.name == ["apply", "patch"];
        let text =
            self.texts("patch input command diff patch_text").filter(|text| *text != "apply_patch").find(is_patch)?;
        Some(patch::describe(text, &self.dir(), self.place))
    }

    fn dir(&self) -> String {
        self.place.target(&self.place.cwd, self.texts(DIRECTORY_KEYS).next().unwrap_or(".")).path
    }

    /// Keys typed into a running shell: an answer to a prompt, or else a command.
    fn keystrokes(&self) -> Option<Vec<Effect>> {
        let typed = self
            .texts("chars input text")
            .next()
            .filter(|_| self.name == ["write", "stdin"] || self.name == ["write", "bash"])?;
        let mut shell = Shell::new(&self.place.cwd, self.place, self.described);
        if !listed("y n yes no q", &typed.trim().to_lowercase()) {
            shell.command_line(typed.trim_matches(char::is_control), None);
        }
        Some(shell.finish())
    }

    fn shell(&self) -> Option<Vec<Effect>> {
        let starts_with_program =
            |text: &str| text.split_whitespace().next().is_some_and(crate::is_known_program) && text.contains(' ');
        // `device_command` has a command too, but not a shell's.
        let is_plain = self
            .name
            .iter()
            .all(|word| listed(SHELL_WORDS, word) || listed("run execute local remote in tool system", word));
        let is_shell = is_plain
            || self.is_named("bash shell powershell terminal ssh")
            || self.texts("command cmd").any(starts_with_program);
        let program =
            self.name.iter().find(|word| listed("kubectl git gh aws gcloud az docker helm terraform npm", word));
        let keys = if program.is_some() {
            "command cmd args argv"
        } else if is_plain {
            "command cmd commands command_line script shell_command argv input code"
        } else {
            COMMAND_KEYS
        };
        let is_cli = program.is_some()
            && self.name.iter().all(|word| Some(word) == program || listed("run exec execute cli command call", word));
        if !(is_shell || is_cli) || self.name.is_empty() {
            return None;
        }
        let mut shell = Shell::new(&self.dir(), self.place, self.described);
        self.texts("host hostname server container pod").take(1).for_each(|remote| shell.enter(remote));
        let prefix =
            |first: &str| program.filter(|program| is_cli && first.split(' ').next() != Some(program)).cloned();
        let extra: Vec<String> = self.texts("args arguments").filter(|_| !is_cli).map(str::to_owned).collect();
        for (key, value) in self.fields().filter(|(key, _)| listed(keys, key)) {
            let words: Vec<String> = value.as_array().into_iter().flatten().map(words::plain).collect();
            match value {
                Value::String(line) if !extra.is_empty() && !line.contains(' ') => {
                    drop(shell.run(&[std::slice::from_ref(line), &extra].concat(), &[], None))
                }
                Value::String(line) => shell
                    .command_line(&format!("{} {line}", prefix(line).unwrap_or_default()), self.texts("stdin").next()),
                Value::Array(_) if key == "commands" || words.first().is_some_and(|first| first.contains(' ')) => {
                    shell.command_line(&words.join("\n"), None);
                }
                Value::Array(_) => drop(shell.run(
                    &words.first().and_then(|first| prefix(first)).into_iter().chain(words).collect::<Vec<_>>(),
                    &[],
                    None,
                )),
                _ => shell.doubt("the command is not text"),
            }
        }
        if self.values(keys).next().is_none() {
            return is_plain.then(|| vec![Effect::unreadable("the call names no command")]);
        }
        if self.values("dangerously_disable_sandbox").any(|value| value == true) {
            shell.emit(Effect::new(Action::Run, "turn off the agent's security sandbox"));
        }
        let unshown = format!(
            "{keys} {DIRECTORY_KEYS} args arguments stdin description explanation justification reason timeout timeout_ms run_in_background is_background \
             delay_ms wait_for_previous shell_id mode detach initial_wait"
        );
        Some(self.with_rest(shell.finish(), &unshown))
    }

    fn code(&self) -> Option<Vec<Effect>> {
        let source = self
            .texts("code source script")
            .next()
            .filter(|_| self.is_named("run exec execute eval evaluate python repl interpreter node"))?;
        let named = self.texts("language lang").next().map_or_else(|| self.name.join(" "), str::to_owned);
        let mut shell = Shell::new(&self.dir(), self.place, self.described);
        shell.emit(Effect::new(Action::Run, format!("run a short inline script, {}", self.name.join(" "))));
        match Language::named(&named) {
            None if listed("sh bash shell", &named) => shell.script(source, None),
            None if self.is_named("browser page evaluate") => shell.code(Language::JavaScript, source),
            language => shell.code(language.unwrap_or(Language::Python), source),
        };
        Some(shell.finish())
    }

    fn sql(&self) -> Option<Vec<Effect>> {
        const KEYS: &str = "sql query statement statements queries";
        const STARTS: &str =
            "select insert update delete drop alter create truncate grant revoke with explain merge copy begin";
        let is_database =
            self.is_named("sql psql postgres mysql sqlite bigquery snowflake") || self.values("sql").next().is_some();
        let is_search = self.is_named("search web find lookup") && !is_database;
        let mut effects = Vec::new();
        for text in self.texts(KEYS).filter(|_| !is_search) {
            let starts_as_sql = words::split(&words::excerpt(text)).first().is_some_and(|word| listed(STARTS, word));
            match sql::parsed(text) {
                Some(parsed) => effects.extend(parsed),
                None if is_database || (starts_as_sql && self.is_named("query execute exec run db database")) => {
                    effects.extend(sql::describe_session(text))
                }
                None => return None,
            }
        }
        if effects.is_empty() {
            return None;
        }
        // A tool that exports or schedules a query does more than the query.
        let does_more = generic::verb(&self.name).is_some_and(|action| action > Action::Write);
        let mut effects = self.with_rest(effects, KEYS);
        effects.extend(does_more.then(|| self.generic(None)).into_iter().flatten());
        let own: Vec<&str> = self
            .name
            .iter()
            .map(String::as_str)
            .filter(|word| !listed("run execute exec sql query db database", word))
            .collect();
        effects.iter_mut().filter(|_| !own.is_empty()).for_each(|effect| effect.details.push(own.join(" ")));
        Some(effects)
    }

    fn web(&self) -> Option<Vec<Effect>> {
        if self.is_named("web google internet") && self.is_named("search") && self.name.len() <= 3 {
            let prose = self.texts("query q").map(str::to_owned).collect();
            return Some(vec![Effect { prose, ..Effect::new(Action::Read, "search the web, on the internet") }]);
        }
        const PLAIN: &str = "http https web fetch request url curl api call rest get post put patch delete browser browse \
            navigate open page webpage goto go to visit make send read scrape";
        if !self.name.iter().all(|word| listed(PLAIN, word)) {
            return None;
        }
        let in_prompt = self.texts("prompt").flat_map(str::split_whitespace).filter(|word| word.contains("://"));
        let mut urls: Vec<&str> = self.texts(URL_KEYS).filter(|url| !url.starts_with('/')).collect();
        if urls.is_empty() {
            urls.extend(in_prompt.map(|url| url.trim_matches(['(', ')', '<', '>', '"', ',', '.'])));
        }
        let bodies: Vec<String> =
            self.values("body data json payload form params").filter(|body| *body != "").map(words::plain).collect();
        let has_body = self.values("body data json payload form").any(|body| body != "");
        let named = self.name.iter().map(String::as_str).find(|word| listed("post put patch delete", word));
        let method = self.texts("method verb").next().or(named).unwrap_or(if has_body { "POST" } else { "GET" });
        let request = |url: &&str| match url.strip_prefix("file://") {
            Some(path) => crate::files::Touch::Read.at(path, self.place),
            None => {
                let mut effect = http::request(method, url, has_body);
                bodies.iter().for_each(|body| add_body(&mut effect, body));
                vec![effect]
            }
        };
        let used = format!("{URL_KEYS} prompt method verb body data json payload form params headers timeout");
        (!urls.is_empty()).then(|| self.with_rest(urls.iter().flat_map(request).collect(), &used))
    }
}
