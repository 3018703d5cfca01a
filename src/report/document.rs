//! The report as a whole.

use super::busy::{BusyFigures, ServerTimeView};
use super::cluster::{self, ClusterView};
use super::figures::{Figures, Scale};
use super::flows::{self, FleetRow, FlowRow};
use super::keys::{self, KeyRow, KeyTable, PatternRow};
use super::ranking::{Options, ranked};
use super::rows::{
    self, ChannelRow, ClientRow, CommandRow, ErrorRow, ScriptRow, ServerRow, SizeSpreads, SlotRow, SlowRow, TagRow,
};
use super::timeline::Timeline;
use super::trust::Trust;
use crate::analysis::Analysis;
use crate::analysis::cluster::{Cluster, Topology};
use crate::analysis::detect::{Finding, Judgement};
use crate::analysis::summary::{Ranking, Summary, Top};
use crate::pool::side_by_side;
use crate::time::Instant;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Rises when a field of the JSON report changes its meaning or goes away.
pub const SCHEMA_VERSION: u32 = 2;

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema_version: u32,
    pub capture: Capture,
    /// Worst first. They are about all traffic, also where filters narrow the tables.
    pub findings: Vec<Finding>,
    pub sort: Ranking,
    pub totals: Totals,
    pub quality: Trust,
    /// None if that of no server is known.
    pub server_time: Option<ServerTimeView>,
    pub key_table: KeyTable,
    pub keys: Vec<KeyRow>,
    /// Keys that lead another ranking than `sort`, and are not in `keys`.
    pub more_keys: Vec<KeyRow>,
    pub patterns: Vec<PatternRow>,
    pub commands: Vec<CommandRow>,
    pub scripts: Vec<ScriptRow>,
    pub channels: Vec<ChannelRow>,
    pub channel_patterns: Vec<ChannelRow>,
    pub clients: Vec<ClientRow>,
    pub applications: Vec<FleetRow>,
    pub servers: Vec<ServerRow>,
    pub proxies: Vec<rows::ProxyRow>,
    pub cluster: Option<ClusterView>,
    pub slots: Vec<SlotRow>,
    pub tags: Vec<TagRow>,
    pub errors: Vec<ErrorRow>,
    pub slowest: Vec<SlowRow>,
    pub timeline: Timeline,
    pub sizes: Option<SizeSpreads>,
    /// For every slot, its node's place in `cluster` and its uses. Empty after redaction.
    #[serde(skip)]
    pub slot_map: Vec<(usize, u64)>,
    /// Filters by subject have narrowed the tables.
    #[serde(skip)]
    pub is_narrowed: bool,
    #[serde(skip)]
    pub row_counts: RowCounts,
    /// Empty until they are added.
    #[serde(skip)]
    pub flows: Vec<FlowRow>,
    #[serde(skip)]
    pub commands_with_many_keys: BTreeSet<String>,
}

/// The rows of each table before it was cut, and whether there were still more that were not kept.
pub type RowCounts = BTreeMap<&'static str, (usize, bool)>;

fn row_counts(summary: &Summary, keys: &KeyTable, [channel_patterns, slots, applications]: [usize; 3]) -> RowCounts {
    fn of<Row>(table: &Top<String, Row>) -> (usize, bool) {
        (table.len(), table.floor() > 0)
    }
    let least_keys = keys.distinct_keys.saturating_sub(keys.distinct_keys_error) as usize;
    RowCounts::from([
        ("keys", (least_keys.max(summary.keys.rows.len()), keys.distinct_keys_error > 0)),
        ("patterns", (summary.patterns.len(), false)),
        ("commands", (summary.commands.len(), false)),
        ("scripts", of(&summary.scripts)),
        ("channels", of(&summary.channels)),
        ("channel_patterns", (channel_patterns, false)),
        ("clients", of(&summary.clients)),
        ("applications", (applications, false)),
        ("servers", (summary.servers.len(), false)),
        ("slots", (slots, false)),
        ("tags", of(&summary.tags)),
        ("errors", of(&summary.errors)),
    ])
}

#[derive(Debug, Serialize)]
pub struct Capture {
    pub start: Option<Instant>,
    pub end: Option<Instant>,
    pub duration_s: f64,
    pub selection: Option<String>,
    /// The command that a finding's `drill_down` options go after.
    #[serde(skip)]
    pub origin: String,
    /// Its files, for a title.
    #[serde(skip)]
    pub name: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Totals {
    pub commands: u64,
    /// Unknown unless the capture holds a whole second.
    pub peak_rate: Option<f64>,
    /// The errors that are not routine.
    #[serde(skip)]
    pub failures: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

impl Report {
    pub fn new(analysis: &mut Analysis, topology: &Topology, options: Options) -> Report {
        analysis.fold_patterns();
        analysis.bridge_lulls();
        let summary = analysis.shown();
        let totals = analysis.shown().totals();
        let cluster = Cluster::new(&analysis.whole, topology);
        let knows_server_time = analysis.whole.knows_server_time() && totals.counts.metered > 0;
        let [count, bytes, time_us, server_ns] = totals.weights();
        let server_ns = if knows_server_time { server_ns } else { 0 };
        let scale = Scale { seconds: summary.duration(), whole: [count, bytes, time_us, server_ns] };
        let sort = if options.sort == Ranking::Cost && !knows_server_time { Ranking::Commands } else { options.sort };
        let options = Options { sort, ..options };
        let mut timeline = Timeline::new(summary);
        let busy = BusyFigures::all(analysis, &timeline);
        busy.values().for_each(|server| timeline.add_busy_shares(&server.busy_timeline));
        let view =
            cluster.as_ref().filter(|_| analysis.selected.is_none()).map(|cluster| ClusterView::new(summary, cluster));
        let (((keys, more_keys), tags), (Judgement { mut findings, unjudged }, (slots, slots_in_use))) = side_by_side(
            || (keys::keys(summary, scale, options), rows::tags(summary, scale, options)),
            || (analysis.judge(cluster.as_ref()), rows::slots(summary, scale, options)),
        );
        findings.iter_mut().for_each(|finding| flows::name_applications(finding, &analysis.whole));
        let key_table = KeyTable::new(summary);
        let channel_patterns = rows::channel_patterns(summary);
        let applications = flows::fleets(summary, scale);
        Report {
            schema_version: SCHEMA_VERSION,
            capture: Capture {
                start: summary.span().map(|(start, _)| Instant(start)),
                end: summary.span().map(|(_, end)| Instant(end)),
                duration_s: scale.seconds,
                selection: summary.selection.clone(),
                name: None,
                origin: analysis.origin.clone().unwrap_or("resptap analyze CAPTURE".into()),
            },
            findings,
            slot_map: cluster::slot_map(summary, cluster.as_ref().zip(view.as_ref())),
            is_narrowed: analysis.selected.is_some(),
            cluster: view,
            sort: options.sort,
            totals: Totals {
                commands: totals.counts.count,
                peak_rate: summary.peak_rate(),
                failures: summary.failures(),
                figures: scale.figures(&totals),
            },
            quality: Trust::new(analysis, unjudged, options.top),
            server_time: ServerTimeView::new(summary, &busy, scale).filter(|_| knows_server_time),
            row_counts: row_counts(summary, &key_table, [channel_patterns.len(), slots_in_use, applications.len()]),
            flows: Vec::new(),
            commands_with_many_keys: flows::commands_with_many_keys(summary),
            key_table,
            keys,
            more_keys,
            patterns: keys::patterns(summary, scale, options),
            commands: rows::commands(summary, scale, options),
            scripts: rows::scripts(summary, scale, options),
            channels: rows::channels(summary, options),
            channel_patterns: channel_patterns.into_iter().take(options.top).collect(),
            clients: rows::clients(summary, scale, options),
            applications: applications.into_iter().take(options.top).collect(),
            servers: rows::servers(summary, scale, options, &busy),
            proxies: rows::proxies(summary, options),
            slots,
            tags,
            errors: rows::errors(summary, options),
            slowest: rows::slowest(summary, options),
            timeline,
            sizes: summary.sizes.as_ref().map(SizeSpreads::new),
        }
    }

    /// Only a page draws them.
    pub(crate) fn add_flows(&mut self, analysis: &Analysis) {
        self.flows = flows::rows(analysis.shown());
    }

    /// The server that all commands went to, if there is one.
    pub fn only_server(&self) -> Option<&ServerRow> {
        let is_only = |server: &&ServerRow| self.servers.len() == 1 || server.figures.count > 0;
        self.servers.first().filter(is_only).filter(|server| server.figures.count == self.totals.commands)
    }

    /// The keys of the report in the order of any ranking.
    pub fn keys_by(&self, ranking: Ranking) -> Vec<&KeyRow> {
        let keys = self.keys.iter().chain(&self.more_keys).map(|row| (&row.key, row.figures.counts, row));
        ranked(keys, Options { top: self.keys.len(), sort: ranking }).collect()
    }
}
