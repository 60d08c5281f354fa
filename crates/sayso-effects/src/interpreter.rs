//! What Python, JavaScript or Ruby code does, from the calls in it that reach outside the program.

use std::collections::HashMap;

use tree_sitter::Node;

use crate::files::Touch;
use crate::shell::{Shell, escapes};
use crate::syntax::{self, named_children};
use crate::words::{self, listed};
use crate::{Action, Effect, Harm, UNKNOWN, http, sql};

const RUNS: &str =
    "system popen execSync execFile execFileSync spawn spawnSync check_output check_call Popen getoutput execv execvp";
const DELETES: &str =
    "rmtree removedirs unlink unlinkSync rmdir rmdirSync rmSync rm rm_rf rm_r rm_f remove_dir removeSync";
const WRITES: &str = "write_text write_bytes writeFile writeFileSync appendFile appendFileSync createWriteStream makedirs mkdir mkdirSync chmod chmodSync";
const READS: &str = "read_text read_bytes readFile readFileSync createReadStream loadtxt load_workbook";
const TABLE_FORMATS: &str = "csv parquet excel json pickle feather hdf table";
const MOVES: &str = "rename renameSync move mv copyfile copy2 copytree copyFile copyFileSync cpSync cp replace";
const HIDES: &str =
    "eval __import__ import_module Function instance_eval socket Socket createConnection CDLL dup2 fork";
const ACTS_ELSEWHERE: &str =
    "delete drop destroy purge terminate truncate flushall flushdb send sendmail upload publish";

const MAX_TURNS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Python,
    JavaScript,
    Ruby,
    /// One that has no parser here.
    Other,
}

impl Language {
    /// The language of a program, an extension or a `#!` line. A shell is none.
    pub(crate) fn named(name: &str) -> Option<Self> {
        words::split(name).iter().find_map(|word| match word.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "python" | "py" => Some(Self::Python),
            "node" | "nodejs" | "javascript" | "typescript" | "js" | "mjs" | "cjs" | "ts" | "tsx" | "deno" | "bun" => {
                Some(Self::JavaScript)
            }
            "ruby" | "rb" => Some(Self::Ruby),
            "perl" | "pl" | "php" | "r" | "lua" | "jl" | "exs" | "java" => Some(Self::Other),
            _ => None,
        })
    }
}

impl Shell<'_> {
    /// Describes source code, and returns what it would print.
    pub(crate) fn code(&mut self, language: Language, source: &str) -> String {
        if self.is_hidden_code(source) {
            return UNKNOWN.into();
        }
        let tree = match language {
            Language::Python => syntax::parse(tree_sitter_python::LANGUAGE, source),
            Language::JavaScript => syntax::parse(tree_sitter_javascript::LANGUAGE, source),
            Language::Ruby => syntax::parse(tree_sitter_ruby::LANGUAGE, source),
            Language::Other => None,
        };
        if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
            self.doubt(format!("the code could not be parsed: {}", words::excerpt(source.trim())));
        }
        let first_effect = self.effects.len();
        if let Some(tree) = &tree {
            Reader {
                shell: self,
                source,
                values: HashMap::new(),
                aliases: HashMap::new(),
                has_functions: false,
                turns: 0,
            }
            .visit(tree.root_node());
        }
        self.mark_leaks(first_effect);
        UNKNOWN.into()
    }
}

struct Reader<'r, 'a> {
    shell: &'r mut Shell<'a>,
    source: &'r str,
    /// The variables that hold a known text.
    values: HashMap<&'r str, String>,
    /// What each imported name stands for.
    aliases: HashMap<&'r str, String>,
    /// Whether a function has been read, which could run after any later assignment.
    has_functions: bool,
    /// How many turns of loops have been followed.
    turns: usize,
}

impl<'r> Reader<'r, '_> {
    fn text(&self, node: Node) -> &'r str {
        syntax::text(node, self.source)
    }

    fn field(&self, node: Node, names: &[&str]) -> Option<&'r str> {
        names.iter().find_map(|name| node.child_by_field_name(name)).map(|child| self.text(child))
    }

    fn visit(&mut self, node: Node) {
        if node.kind() == "for_statement" && self.unrolled(node).is_some() {
            return;
        }
        syntax::with_stack(|| named_children(node).into_iter().for_each(|child| self.visit(child)));
        match node.kind() {
            kind if kind.contains("function") || kind == "lambda" => self.has_functions = true,
            "import_from_statement" => {
                let module = self.field(node, &["module_name"]).unwrap_or_default();
                for imported in node.children_by_field_name("name", &mut node.walk()) {
                    let own = self.field(imported, &["name"]).unwrap_or(self.text(imported));
                    self.aliases.insert(self.field(imported, &["alias"]).unwrap_or(own), format!("{module}.{own}"));
                }
            }
            "argument_list" | "arguments"
                if named_children(node).iter().any(|own| listed("os.environ process.env ENV", self.text(*own))) =>
            {
                self.shell.emit(Effect::new(Action::Read, "read all environment variables, which may hold secrets"));
            }
            "assignment" | "variable_declarator" | "assignment_expression" | "augmented_assignment" => {
                let value = ["right", "value"].iter().find_map(|name| node.child_by_field_name(name));
                if let (Some(name), Some(value)) = (self.field(node, &["left", "name"]), value) {
                    // A name that is set again in a branch, or after a function, may hold either value.
                    let is_top = node.start_position().column == 0 && node.kind() == "assignment";
                    let is_sure = is_top && !self.has_functions;
                    let text =
                        if self.values.contains_key(name) && !is_sure { UNKNOWN.into() } else { self.value(value, 0) };
                    self.values.insert(name, text);
                    if matches!(value.kind(), "attribute" | "member_expression" | "identifier") {
                        self.aliases.insert(name, self.text(value).into());
                    }
                }
            }
            "aliased_import" => {
                self.aliases.extend(self.field(node, &["alias"]).zip(self.field(node, &["name"]).map(str::to_owned)))
            }
            "subshell" => self.shell.script_apart(self.text(node).trim_matches('`')),
            "call" | "call_expression" | "new_expression" => self.call(node),
            _ => {}
        }
    }

    /// Follows a Python loop over a list that is written out, once for each item.
    fn unrolled(&mut self, node: Node) -> Option<()> {
        let list = node.child_by_field_name("right").filter(|list| matches!(list.kind(), "list" | "tuple"))?;
        let name = node.child_by_field_name("left").filter(|name| name.kind() == "identifier")?;
        let (items, body) = (named_children(list), node.child_by_field_name("body")?);
        if self.turns + items.len() > MAX_TURNS || node.child_by_field_name("alternative").is_some() {
            return None;
        }
        self.turns += items.len();
        let known = self.values.clone();
        for item in items {
            self.visit(item);
            // What a turn defines is defined afresh by the next.
            self.values.retain(|name, _| known.contains_key(name));
            self.values.insert(self.text(name), self.value(item, 0));
            self.visit(body);
        }
        self.values.retain(|name, _| known.contains_key(name));
        Some(())
    }

    /// The value of an option such as `cwd=..` or `{cwd: ..}`.
    fn option(&self, arguments: &[Node], name: &str) -> Option<String> {
        let mut options = arguments.iter().flat_map(|own| [vec![*own], named_children(*own)]).flatten();
        let option = options.find(|option| self.field(*option, &["name", "key"]) == Some(name))?;
        Some(self.value(option.child_by_field_name("value")?, 0))
    }

    /// The text that an expression stands for.
    fn value(&self, node: Node, depth: usize) -> String {
        let parts = || named_children(node).into_iter().map(|part| self.value(part, depth + 1));
        let callee = self.field(node, &["function"]).unwrap_or_default();
        let arguments = || node.child_by_field_name("arguments").map(named_children).unwrap_or_default();
        let text = match node.kind() {
            _ if depth > 16 => UNKNOWN.into(),
            "string_content" | "string_fragment" | "escape_sequence" => escapes(self.text(node)),
            "string_start" | "string_end" => String::new(),
            "string"
            | "template_string"
            | "concatenated_string"
            | "interpolation"
            | "template_substitution"
            | "parenthesized_expression" => parts().collect(),
            "binary_operator" | "binary_expression" | "binary" => match self.field(node, &["operator"]) {
                Some("+") => parts().collect(),
                Some("/") => parts().collect::<Vec<_>>().join("/"),
                _ => UNKNOWN.into(),
            },
            "list" | "array" | "tuple" => parts().map(|word| format!("'{}' ", word.replace('\'', "'\\''"))).collect(),
            "identifier" => self.values.get(self.text(node)).cloned().unwrap_or_else(|| UNKNOWN.into()),
            _ if listed("Path.home pathlib.Path.home os.homedir", callee) => "~".into(),
            _ if listed("Path pathlib.Path os.path.join os.path.expanduser path.join path.resolve str", callee) => {
                arguments().into_iter().map(|part| self.value(part, depth + 1)).collect::<Vec<_>>().join("/")
            }
            _ => UNKNOWN.into(),
        };
        if text.len() > 1 << 16 { UNKNOWN.into() } else { text }
    }

    fn call(&mut self, node: Node) {
        let function = node.child_by_field_name("function").or(node.child_by_field_name("constructor"));
        let receiver = function
            .and_then(|function| function.child_by_field_name("object"))
            .or(node.child_by_field_name("receiver"));
        let named = function.and_then(|function| self.field(function, &["attribute", "property"]));
        let name = named
            .or(self.field(node, &["method"]))
            .or(function.map(|function| self.text(function)))
            .unwrap_or_default();
        let owner = receiver.map_or("", |receiver| self.text(receiver));
        let (name, owner) = (
            self.aliases.get(name).map_or(name, String::as_str),
            self.aliases.get(owner).map_or(owner, String::as_str),
        );
        let (owner, name) =
            name.rsplit_once('.').filter(|_| receiver.is_none() && name.len() < 64).unwrap_or((owner, name));
        let (name, owner) = (name.to_owned(), words::excerpt(owner));
        let (name, owner) = (name.as_str(), owner.as_str());

        let nodes = node.child_by_field_name("arguments").map(named_children).unwrap_or_default();
        let arguments: Vec<String> = nodes.iter().take(2).map(|argument| self.value(*argument, 0)).collect();
        let unknown = UNKNOWN.to_string();
        let (first, second) = (arguments.first().unwrap_or(&unknown), arguments.get(1));
        let written = node.child_by_field_name("arguments").map_or("", |arguments| self.text(arguments));
        // `Path(..).unlink()` acts on its receiver, and `os.unlink(..)` on its argument.
        let own_path = receiver
            .map(|receiver| self.value(receiver, 0))
            .filter(|path| *path != unknown || arguments.is_empty() || name.contains("_text"));
        let path = own_path.as_ref().unwrap_or(first);
        let is_in = |owners: &str| {
            owners.split(' ').any(|known| {
                owner == known || owner.contains(&format!("{known}')")) || owner.contains(&format!("{known}\")"))
            })
        };
        let mut touch = |touch: Touch, path: &str| self.shell.touch(touch, &touch.effect(), path);

        if listed(RUNS, name) && owner != "platform"
            || (listed("run call", name) && (owner.is_empty() && written.starts_with("([") || is_in("subprocess")))
            || (name == "exec" && is_in("child_process cp Kernel"))
        {
            let rest = nodes.get(1).filter(|node| node.kind() == "array").and(second).map_or("", String::as_str);
            let dir = self.option(&nodes, "cwd");
            self.shell.subshell(|shell| {
                dir.iter().for_each(|dir| shell.change_dir(dir));
                shell.script(&format!("{first} {rest}"), None)
            });
        } else if name == "chdir" {
            self.shell.change_dir(first);
        } else if listed(DELETES, name) || (listed("remove delete", name) && (is_in("os File fs") || owner.is_empty()))
        {
            let is_folder = name.contains("tree") || name.starts_with("rm_r") || written.contains("recursive");
            self.shell.run(
                &["rm".into(), if is_folder { "-r" } else { "-f" }.into(), "--".into(), path.clone()],
                &[],
                None,
            );
        } else if name == "openSync"
            || name == "open" && (owner.is_empty() || own_path.is_some() || is_in("io File codecs"))
        {
            let mode = if own_path.is_some() { arguments.first() } else { second };
            let writes = mode.is_some_and(|mode| mode.len() < 4 && mode.contains(['w', 'a', 'x', '+']))
                || written.contains("mode=");
            touch(if writes { Touch::Write } else { Touch::Read }, path);
        } else if let Some((verb @ ("read" | "to"), format)) = name.split_once('_')
            && listed(TABLE_FORMATS, format)
            && nodes.first().is_some_and(|node| node.kind() != "keyword_argument")
        {
            touch(if verb == "to" { Touch::Write } else { Touch::Read }, first);
        } else if listed(WRITES, name) || (name == "write" && is_in("File IO")) {
            touch(Touch::Write, path);
        } else if listed(READS, name) || (name == "read" && is_in("File IO")) {
            touch(Touch::Read, path);
        } else if name == "rename" && own_path.is_some() && arguments.len() == 1 {
            touch(Touch::MoveAway, path);
            touch(Touch::Write, first);
        } else if (listed(MOVES, name) && (is_in("os shutil fs File FileUtils") || name.ends_with("Sync")))
            || (name == "copy" && is_in("shutil"))
        {
            touch(if name.starts_with('c') { Touch::Read } else { Touch::MoveAway }, first);
            touch(Touch::Write, second.unwrap_or(&unknown));
        } else if listed("fetch urlopen urlretrieve Request", name)
            || (is_in("requests httpx axios http https Net::HTTP")
                || first.starts_with("http") && first.contains("://"))
                && listed("get post put patch delete head request", name)
        {
            let has_body = ["data", "body", "json=", "POST", "PUT"].iter().any(|sign| written.contains(sign))
                && nodes.len() > 1
                || (name == "urlopen" && nodes.len() > 1);
            let method = if listed("post put patch delete", name) {
                name
            } else if has_body {
                "POST"
            } else {
                "GET"
            };
            self.shell.emit(http::request(if written.contains("DELETE") { "DELETE" } else { method }, first, has_body));
        } else if listed("execute executescript executemany query", name) && !owner.is_empty() {
            let effects = sql::parsed(first).or_else(|| (name != "query").then(|| sql::describe(first)));
            effects.into_iter().flatten().for_each(|effect| self.shell.emit(effect));
        } else if listed(HIDES, name)
            || (name == "exec" && owner.is_empty())
            || function
                .is_some_and(|function| function.kind().contains("call") || function.kind().starts_with("subscript"))
                && !name.starts_with("require(")
        {
            self.shell.doubt(format!("what the code does through `{}` is not in the call", words::excerpt(name)));
        } else if let Some(verb) = words::split(name).first().filter(|verb| {
            listed(ACTS_ELSEWHERE, verb) && (name.len() > verb.len() || !listed("drop send", verb) || nodes.is_empty())
        }) {
            let action = if listed("send sendmail upload publish", verb) { Action::Send } else { Action::Delete };
            let details = vec![words::readable(owner), words::readable(&words::excerpt(written))];
            self.shell.emit(Effect { details, harm: Harm::Unrated, ..Effect::new(action, words::spaced(name)) });
        }
    }
}
