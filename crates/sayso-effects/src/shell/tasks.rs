//! Package scripts and make targets, which are judged by their contents.

use serde_json::Value;
use wildmatch::WildMatch;

use super::makefile::Makefile;
use super::scripts::is_conventional;
use super::{Command, Shell};
use crate::place::beneath;
use crate::words::listed;

const MAX_PACKAGES: usize = 256;

struct Task {
    /// Where it runs.
    dir: String,
    name: String,
    /// Empty if it was not found.
    lines: Vec<String>,
}

impl Shell<'_> {
    /// Describes the tasks that a command names, and says whether all of them were found.
    pub(super) fn task(&mut self, program: &str, command: &Command) -> bool {
        let tasks = match program {
            "npm" | "pnpm" | "yarn" | "bun" => self.package_scripts(program, command),
            "make" if !command.has("-n --dry-run --just-print") => self.recipes(command),
            _ => return false,
        };
        let is_found = !tasks.is_empty() && tasks.iter().all(|task| !task.lines.is_empty());
        for Task { dir, name, lines } in tasks {
            let is_written =
                self.written.keys().any(|path| path.ends_with("/package.json") || path.ends_with("akefile"));
            let run = |shell: &mut Self, line: &str| {
                shell.scope.dir.clone_from(&dir);
                shell.script(line, None)
            };
            self.leniently(is_conventional(&name) && !is_written, |shell| {
                shell.once(&format!("{dir} {program} {name}"), |shell| {
                    lines.iter().map(|line| shell.subshell(|shell| run(shell, line))).collect()
                })
            });
        }
        is_found
    }

    fn package_scripts(&self, program: &str, command: &Command) -> Vec<Task> {
        let mut words = command.operands_from(0).filter(|word| !listed("run run-script", word));
        let mut selectors: Vec<&str> = command.values("-w --workspace --filter -F").collect();
        let mut name = words.next();
        match (program, name) {
            ("yarn", Some("workspace")) => {
                selectors.extend(words.next());
                name = words.next();
            }
            ("yarn", Some("workspaces")) => (selectors, name) = (vec!["*"], words.find(|word| *word != "foreach")),
            _ if selectors.is_empty() && command.has("--workspaces -r --recursive") => selectors.push("*"),
            _ => {}
        }
        let Some(name) = name else { return Vec::new() };
        let passed = command.arguments.iter().skip_while(|word| *word != "--").skip(1);
        let passed: String = passed.map(|word| format!(" '{}'", word.replace('\'', "'\\''"))).collect();
        let task = |dir: String| {
            let file = format!("{dir}/package.json");
            let manifest = json(self.code_in(&file));
            let script = |stage| Some(manifest.get("scripts")?.get(format!("{stage}{name}"))?.as_str()?.to_owned());
            let stages = [script("pre"), script("").map(|line| line + &passed), script("post")];
            Task { dir, name: name.into(), lines: stages.into_iter().flatten().collect() }
        };
        if selectors.is_empty() {
            return vec![task(self.scope.dir.clone())];
        }
        let packages = self.packages();
        let dirs = selectors.iter().flat_map(|selector| self.selected(&packages, selector));
        // A package that lacks the script is passed over.
        dirs.map(task).filter(|task| !task.lines.is_empty()).collect()
    }

    /// The folders of the packages that a name or a path stands for. Any other selector may stand for them all.
    fn selected(&self, packages: &[(String, String)], selector: &str) -> Vec<String> {
        let (names, paths) = (WildMatch::new(selector), self.resolved(selector));
        let is_meant = |(dir, name): &&(String, String)| {
            names.matches(name)
                || name.rsplit('/').next() == Some(selector)
                || beneath(dir, &paths).is_some()
                || WildMatch::new(&paths).matches(dir)
        };
        let is_any = !packages.iter().any(|own| is_meant(&own));
        packages.iter().filter(|own| is_any || is_meant(own)).map(|(dir, _)| dir.clone()).collect()
    }

    /// The folder and the name of each package of the nearest workspace.
    fn packages(&self) -> Vec<(String, String)> {
        let folders = std::path::Path::new(&self.scope.dir).ancestors().filter_map(|dir| dir.to_str());
        let workspace = |dir| Some((dir, self.members(dir))).filter(|(_, own)| !own.is_empty());
        let is_local = |dir: &&str| {
            self.scope.remote.is_none() && (*dir == self.scope.dir || beneath(dir, &self.place.root).is_some())
        };
        let (root, patterns) = folders.take_while(is_local).find_map(workspace).unwrap_or_default();
        let dirs = patterns.iter().flat_map(|pattern| self.place.folders(root, pattern));
        let named = |dir: String| {
            let manifest = json(Some(self.contents(&format!("{dir}/package.json"))?));
            Some((dir, manifest.get("name").and_then(Value::as_str).unwrap_or_default().to_owned()))
        };
        let packages: Vec<_> = dirs.filter_map(named).take(MAX_PACKAGES + 1).collect();
        if packages.len() > MAX_PACKAGES { Vec::new() } else { packages }
    }

    /// The patterns by which a folder lists its packages.
    fn members(&self, dir: &str) -> Vec<String> {
        let manifest = json(self.contents(&format!("{dir}/package.json")));
        let listed = manifest.pointer("/workspaces/packages").or(manifest.get("workspaces")).and_then(Value::as_array);
        let yaml = self.contents(&format!("{dir}/pnpm-workspace.yaml")).unwrap_or_default();
        let items = yaml.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_whitespace().next());
        let patterns = listed.into_iter().flatten().filter_map(Value::as_str).chain(items);
        patterns.map(|pattern| pattern.trim_matches(['"', '\'']).to_owned()).collect()
    }

    fn recipes(&self, command: &Command) -> Vec<Task> {
        let mut files = command.values("-f --file").chain(["GNUmakefile", "makefile", "Makefile"]);
        let Some(text) = files.find_map(|path| self.code_in(path)) else { return Vec::new() };
        let makefile = Makefile::parse(&text);
        let mut goals: Vec<&str> = command.operands_from(0).filter(|word| !word.contains('=')).collect();
        let is_default = goals.is_empty();
        goals.extend(makefile.default_goal().filter(|_| is_default));
        let task = |goal| Task {
            dir: self.scope.dir.clone(),
            name: if is_default { "all" } else { goal }.to_owned(),
            lines: makefile.commands(goal),
        };
        goals.into_iter().map(task).collect()
    }
}

fn json(text: Option<String>) -> Value {
    text.and_then(|text| serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()).unwrap_or_default()
}
