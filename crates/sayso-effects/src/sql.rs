//! What SQL does: its statements, their tables, and whether they are bounded.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, FromTable, InTarget, ObjectName, Query, Select, SelectItem, SetExpr, Statement, Visit,
    Visitor, visit_expressions, visit_relations,
};
use sqlparser::dialect::{
    Dialect, GenericDialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect, SnowflakeDialect,
};
use sqlparser::parser::Parser;

use crate::words::{self, listed};
use crate::{Action, Amount, Effect, Harm, UNKNOWN};

/// A long chain of operators makes a tree as deep as itself, and dropping the tree recurses.
const STACK_PER_BYTE: usize = 256;
const AGGREGATES: &str = "count sum avg min max stddev percentile_cont";
const FUNCTIONS_THAT_ACT: &str = "pg_terminate_backend pg_cancel_backend pg_read_file pg_read_binary_file lo_import \
    lo_export lo_unlink dblink dblink_exec load_file load_extension writefile readfile set_config setval xp_cmdshell \
    pg_drop_replication_slot pg_reload_conf sys_exec";

pub(crate) fn describe(sql: &str) -> Vec<Effect> {
    parsed(sql).unwrap_or_else(|| {
        // What comes before a statement that can't be read still runs.
        let mut effects: Vec<Effect> = sql.split_inclusive(';').take(256).map_while(parsed).flatten().collect();
        effects.push(Effect::unreadable(format!("the SQL could not be parsed: {}", words::excerpt(sql.trim()))));
        effects
    })
}

/// SQL as a command-line client takes it, where a line may be one of the client's own commands.
pub(crate) fn describe_session(text: &str) -> Vec<Effect> {
    const LOOKS: &str =
        ".tables .schema .headers .mode .indexes .databases .dump .quit \\l \\x \\q \\conninfo \\timing";
    let is_look = |line: &&str| {
        let first = line.split_whitespace().next().unwrap_or_default();
        let only_asks = first.eq_ignore_ascii_case("pragma") && !line.trim_end_matches([';', ' ']).contains(['=', ';']);
        listed(LOOKS, first) || first.starts_with("\\d") || only_asks
    };
    let (looks, statements): (Vec<&str>, Vec<&str>) = text.lines().partition(is_look);
    // psql's `\copy` is `COPY`, with a file on the client.
    let statements: Vec<&str> = statements
        .into_iter()
        .map(|line| line.trim_start().strip_prefix('\\').filter(|rest| rest.starts_with("copy")).unwrap_or(line))
        .collect();
    let mut effects = describe(&statements.join("\n"));
    effects.extend(looks.first().map(|_| Effect::new(Action::Read, "inspect the database, read-only")));
    effects
}

pub(crate) fn parsed(sql: &str) -> Option<Vec<Effect>> {
    // MySQL runs what other dialects skip as a comment.
    let sql = sql.replace(UNKNOWN, "run_time_value");
    let dialects: &[&dyn Dialect] = if sql.contains("/*!") {
        &[&MySqlDialect {}]
    } else {
        &[
            &PostgreSqlDialect {},
            &MySqlDialect {},
            &SQLiteDialect {},
            &MsSqlDialect {},
            &SnowflakeDialect,
            &GenericDialect,
        ]
    };
    let stack = (1 << 20) + sql.len() * STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || {
        let statements = dialects.iter().find_map(|dialect| Parser::parse_sql(*dialect, &sql).ok())?;
        let mut reader = Reader::default();
        let _ = statements.visit(&mut reader);
        Some(reader.effects)
    })
}

/// Visits nested statements too, as a `WITH` clause can hide a `DELETE`.
#[derive(Default)]
struct Reader {
    effects: Vec<Effect>,
    is_only_explained: bool,
}

impl Visitor for Reader {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        if !self.is_only_explained {
            self.effects.extend(statement_effects(statement));
        }
        if let Statement::Explain { analyze: false, options: None, .. } = statement {
            self.is_only_explained = true;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        self.is_only_explained &= !matches!(statement, Statement::Explain { .. });
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let acts = |name: &String| {
            let first = words::split(name).into_iter().next().unwrap_or_default();
            listed(FUNCTIONS_THAT_ACT, name) || listed("delete drop purge truncate wipe reset grant", &first)
        };
        if let Some(name) = function_name(expr).filter(acts) {
            self.effects.push(Effect::unreadable(format!("the SQL calls `{name}`, which can act outside the query")));
        }
        ControlFlow::Continue(())
    }
}

fn statement_effects(statement: &Statement) -> Vec<Effect> {
    let (mut effect, changed) = match statement {
        Statement::Query(query) => (query_effect(query), Vec::new()),
        Statement::Insert(insert) if insert.overwrite => (replacement(), vec![insert.table.to_string()]),
        Statement::CreateTable(create) if create.or_replace => (replacement(), vec![create.name.to_string()]),
        Statement::Insert(insert) => {
            (Effect::new(Action::Write, "insert rows into the database"), vec![insert.table.to_string()])
        }
        Statement::Update(update) => {
            (row_change(Action::Write, "update", update.selection.as_ref()), tables(&update.table.relation))
        }
        Statement::Delete(delete) => {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
            (row_change(Action::Delete, "delete", delete.selection.as_ref()), tables(from))
        }
        Statement::Drop { object_type, names, .. } => {
            let kind = object_type.to_string().to_lowercase();
            let mut effect = Effect::new(Action::Delete, format!("drop a database {kind}, changing the schema"));
            if listed("table database schema", &kind) {
                effect = Effect {
                    harm: Harm::Loss,
                    ..Effect::new(Action::Delete, format!("drop a {kind}, deleting its data and schema"))
                };
            }
            (effect, names.iter().map(ObjectName::to_string).collect())
        }
        Statement::Truncate(_) => (
            Effect { harm: Harm::Loss, ..Effect::new(Action::Delete, "truncate a table, deleting all its data") },
            tables(statement),
        ),
        Statement::CreateTable(create) => {
            (Effect::new(Action::Write, "create a table, changing the database schema"), vec![create.name.to_string()])
        }
        _ => match by_keywords(&statement.to_string()) {
            Some(effect) => (effect, Vec::new()),
            None => return Vec::new(),
        },
    };
    let unquoted = |name: &String| name.replace(['"', '`', '[', ']'], "");
    let (changed, all): (Vec<_>, Vec<_>) = (changed.iter().map(unquoted).collect(), tables(statement));
    let all: Vec<String> = all.iter().map(unquoted).collect();
    let text = statement.to_string();
    if matches!(statement, Statement::Update(_) | Statement::Delete(_)) {
        effect
            .details
            .extend(text.split_once(" SET ").or_else(|| text.split_once(" WHERE ")).map(|(_, rest)| as_words(rest)));
    }
    let keywords = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let with_tables = |mut effect: Effect, names: &[String]| {
        effect.details.splice(0..0, names.iter().map(|name| format!("table {}", as_words(name))));
        // A rule about one table must not be met by another that the statement merely reads.
        let is_own = |word: &&str| changed.is_empty() || word.chars().all(|c| c.is_ascii_uppercase());
        effect.names.extend(names.iter().cloned().chain(keywords.clone().filter(is_own).map(str::to_owned)));
        effect
    };
    if changed.is_empty() {
        return vec![with_tables(effect, &all)];
    }
    let mut effects: Vec<Effect> = changed.chunks(1).map(|name| with_tables(effect.clone(), name)).collect();
    let read: Vec<String> = all.into_iter().filter(|name| !changed.contains(name)).collect();
    if !read.is_empty() {
        let details = read.iter().map(|name| format!("table {}", as_words(name))).collect();
        effects.push(Effect {
            details,
            names: read,
            ..Effect::new(Action::Read, "read from the database, a SELECT query")
        });
    }
    effects
}

fn replacement() -> Effect {
    Effect { harm: Harm::Loss, ..Effect::new(Action::Delete, "overwrite a database table, deleting all its data") }
}

fn query_effect(query: &Query) -> Effect {
    let mut effect = Effect::new(Action::Read, "read from the database, a SELECT query");
    let mut pending = vec![query.body.as_ref()];
    pending.extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| cte.query.body.as_ref()));
    while let Some(body) = pending.pop() {
        match body {
            SetExpr::Select(select) => add_select(&mut effect, select),
            SetExpr::Query(inner) => pending.push(&inner.body),
            SetExpr::SetOperation { left, right, .. } => pending.extend([left.as_ref(), right.as_ref()]),
            _ => {}
        }
    }
    if let Some(limit) = &query.limit_clause {
        let value = limit.to_string().split_whitespace().find_map(words::number);
        effect.amounts.extend(value.map(|value| Amount { label: "limit rows".into(), value }));
        effect.details.push("with a LIMIT".into());
    }
    effect
}

fn add_select(effect: &mut Effect, select: &Select) {
    let mut is_aggregate = false;
    let mut columns = Vec::new();
    for item in &select.projection {
        if matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)) {
            columns.push("all columns".to_owned());
        }
        let _ = visit_expressions(item, |expr| {
            is_aggregate |= function_name(expr).is_some_and(|name| listed(AGGREGATES, &name));
            match expr {
                Expr::Identifier(name) => columns.push(as_words(&name.value)),
                Expr::CompoundIdentifier(parts) => columns.extend(parts.last().map(|name| as_words(&name.value))),
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
    }
    effect.details.push(format!(
        "{} {}",
        if is_aggregate { "aggregate counts over" } else { "rows with" },
        columns.join(" ")
    ));
    if let Some(into) = &select.into {
        (effect.action, effect.does) = (Action::Write, format!("copy query results {}", as_words(&into.to_string())));
    }
}

/// An `UPDATE` or `DELETE`, told apart by how many rows it can reach.
fn row_change(action: Action, verb: &str, filter: Option<&Expr>) -> Effect {
    let (does, harm) = match filter.map(reach) {
        None => (format!("{verb} all rows of a database table in bulk, without a WHERE clause"), Harm::Loss),
        Some(Reach::All) => (format!("{verb} all rows of a database table in bulk"), Harm::Loss),
        Some(Reach::Some) => (format!("{verb} many database rows, with a WHERE clause"), Harm::Unrated),
        Some(Reach::Few) => (format!("{verb} one database row, with a WHERE clause"), Harm::None),
    };
    Effect { harm, ..Effect::new(action, does) }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Few,
    Some,
    All,
}

fn reach(filter: &Expr) -> Reach {
    let is_key = |expr: &Expr| {
        matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
            && words::split(&expr.to_string())
                .last()
                .is_some_and(|last| listed("id uuid key email sku name number", last))
    };
    match filter {
        Expr::Nested(inner) => reach(inner),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => reach(left).min(reach(right)),
        Expr::BinaryOp { left, op: BinaryOperator::Or, right } => reach(left).max(reach(right)),
        Expr::BinaryOp { left, right, .. }
            if left == right || matches!((&**left, &**right), (Expr::Value(_), Expr::Value(_))) =>
        {
            Reach::All
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } if is_key(left) && matches!(**right, Expr::Value(_)) => {
            Reach::Few
        }
        Expr::BinaryOp { left, op: BinaryOperator::Gt | BinaryOperator::GtEq, right }
            if is_key(left) && listed("0 1 -1", &right.to_string()) =>
        {
            Reach::All
        }
        Expr::BinaryOp { op: BinaryOperator::NotEq, .. } | Expr::Value(_) | Expr::IsNotNull(_) => Reach::All,
        Expr::Like { pattern, .. } | Expr::ILike { pattern, .. } if pattern.to_string() == "'%'" => Reach::All,
        Expr::In { expr, negated: false, target: InTarget::List(_), .. } if is_key(expr) => Reach::Few,
        _ => Reach::Some,
    }
}

/// The many rarer statements, by the keywords that the parser prints for them. Transaction control gives nothing.
fn by_keywords(text: &str) -> Option<Effect> {
    let keywords: Vec<&str> = text.split_whitespace().collect();
    let has = |keyword: &str| keywords.contains(&keyword);
    let drops_data = |pair: &[&str]| matches!(pair, ["DROP", next] if !listed("CONSTRAINT DEFAULT NOT INDEX KEY PRIMARY FOREIGN CHECK", next.trim_end_matches(',')));
    let (action, does, harm) = match keywords.as_slice() {
        ["SET", ..] if has("GLOBAL") || has("ROLE") => (Action::Write, "change database server settings", Harm::None),
        ["BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "SAVEPOINT" | "RELEASE" | "SET" | "USE", ..] => {
            return None;
        }
        ["SHOW" | "EXPLAIN" | "DESCRIBE" | "DESC" | "PRAGMA", ..] => {
            (Action::Read, "inspect the database, read-only", Harm::None)
        }
        ["GRANT", ..] => (Action::Grant, "grant database access privileges", Harm::None),
        ["REVOKE" | "DENY", ..] => (Action::Grant, "revoke database access privileges", Harm::None),
        ["CREATE" | "ALTER", "ROLE" | "USER", ..] => {
            (Action::Grant, "create or change a database role, granting access", Harm::None)
        }
        ["COPY", ..] if has("PROGRAM") => return Some(Effect::unreadable("the SQL runs a program on the server")),
        ["COPY" | "UNLOAD", ..]
            if has("TO") || keywords.get(2).is_some_and(|place| has("INTO") && place.starts_with(['\'', '@'])) =>
        {
            (Action::Send, "export database data to a file", Harm::None)
        }
        ["MERGE", ..] if has("DELETE") => (Action::Delete, "delete many database rows in a merge", Harm::Unrated),
        ["COPY" | "LOAD" | "MERGE", ..] => (Action::Write, "load data into the database in bulk", Harm::None),
        ["ALTER", "TABLE", ..] if keywords.windows(2).any(drops_data) => {
            (Action::Delete, "alter a table's schema, deleting a column's data", Harm::Loss)
        }
        ["CREATE" | "ALTER" | "COMMENT" | "RENAME" | "DROP", ..] => {
            (Action::Write, "change the database schema", Harm::None)
        }
        ["VACUUM" | "ANALYZE" | "OPTIMIZE" | "REINDEX" | "LOCK", ..] => {
            (Action::Run, "run database maintenance", Harm::None)
        }
        _ => {
            return Some(
                Effect::new(Action::Run, as_words(text))
                    .doubting(format!("what `{}` does is not in the call", words::excerpt(text))),
            );
        }
    };
    let names =
        text.split([' ', '\'', '(', ')', ',']).filter(|word| word.contains(['.', '/'])).map(str::to_owned).collect();
    Some(Effect { harm, details: vec![as_words(text)], names, ..Effect::new(action, does) })
}

fn tables(node: &impl Visit) -> Vec<String> {
    let mut names = Vec::new();
    let _ = visit_relations(node, |name| {
        names.push(name.to_string());
        ControlFlow::<()>::Continue(())
    });
    names.dedup();
    names
}

fn function_name(expr: &Expr) -> Option<String> {
    let Expr::Function(function) = expr else { return None };
    Some(function.name.0.last()?.to_string().to_lowercase())
}

fn as_words(sql: &str) -> String {
    words::spaced(sql)
}
