//! The arguments of a scene: the tool's `samples`, its schema's `examples`, or else made up from the schema.

use anyhow::Result;
use serde_json::Value;
use writgate_domain::value::Path;
use writgate_engine::random_token;

use super::invent::invent;
use super::proxy::Fault;
use super::rehearsed::Rehearsed;
use super::scene::{has_ended, is_written, record_id};
use super::stage::Stage;
use super::verdict::Check;
use crate::show::items;

pub const UNIQUE: &str = "${unique}";
/// A sample may need a record whose own sample needs one, and so on.
const MAX_MAKERS: usize = 4;

impl Stage {
    pub(super) fn has_samples(&self, tool: &Rehearsed) -> bool {
        !self.written_samples(tool).is_empty()
    }

    fn written_samples<'a>(&'a self, tool: &'a Rehearsed) -> &'a [Value] {
        let given = self.setup.arguments.get(&tool.id).map(std::slice::from_ref);
        let in_file = [&tool.written()["samples"], &tool.written()["tool"]["input_schema"]["examples"]].map(items);
        given
            .into_iter()
            .chain(in_file)
            .find(|samples| samples.first().is_some_and(Value::is_object))
            .unwrap_or_default()
    }

    /// The next sample, in turn. It may play scenes of its own, so it is taken before the scene that uses it.
    pub(super) async fn sample(&self, tool: &Rehearsed) -> Result<Value> {
        self.sample_within(tool, MAX_MAKERS).await
    }

    pub(super) async fn unwritten_sample(&self, tool: &Rehearsed) -> Result<Option<Value>> {
        let sample = self.sample(tool).await?;
        Ok((self.used.lock()[&tool.id].iter().filter(|used| **used == sample).count() == 1).then_some(sample))
    }

    async fn sample_within(&self, tool: &Rehearsed, makers: usize) -> Result<Value> {
        let turn = self.used.lock().get(&tool.id).map_or(0, Vec::len);
        let mut sample = match self.written_samples(tool) {
            [] => {
                let schema = tool.schema_for_agents();
                invent(&schema, &schema, 0, turn).as_object().cloned().unwrap_or_default().into()
            }
            samples => samples[turn % samples.len()].clone(),
        };
        // The checks count requests, so a bulk write has one item.
        let list = tool.behavior()["bulk"]["items_path"].as_str().and_then(|path| Path::parse(path).ok());
        let list = list.and_then(|path| path.names().iter().try_fold(&mut sample, |value, name| value.get_mut(name)));
        list.and_then(Value::as_array_mut).into_iter().for_each(|list| list.truncate(1));

        let unique =
            String::from_iter(random_token().chars().filter(char::is_ascii_alphanumeric).take(10)).to_lowercase();
        let mut waiting = vec![&mut sample];
        while let Some(value) = waiting.pop() {
            let maker = value.as_str().and_then(|text| text.strip_circumfix("${", '}'));
            if let Some(maker) = maker.and_then(|id| self.setup.tools.get(id)) {
                *value = Box::pin(self.record_made_by(maker, makers)).await?;
                continue;
            }
            match value {
                Value::String(text) => *text = text.replace(UNIQUE, &unique),
                Value::Array(items) => waiting.extend(items),
                Value::Object(members) => waiting.extend(members.values_mut()),
                _ => {}
            }
        }
        self.used.lock().entry(tool.id.clone()).or_default().push(sample.clone());
        Ok(sample)
    }

    /// The id of a new record, as a number if the upstream gave a number.
    async fn record_made_by(&self, maker: &Rehearsed, makers: usize) -> Result<Value> {
        let Some(makers) = makers.checked_sub(1).filter(|_| maker.is_write() && maker.can_be_proxied()) else {
            let detail = format!("`{}` cannot make the record that the sample needs.", maker.id);
            return Err(Check::fail(
                "sample",
                detail,
                "Name a tool that writes, and whose own sample does not lead back.",
            )
            .into());
        };
        let arguments = self.sample_within(maker, makers).await?;
        let scene = self.scene(maker, Fault::None, |_| {}).await?;
        let made = scene.write(&arguments, has_ended).await?;
        let Some(id) = record_id(&made).filter(|_| is_written(&made)) else {
            return Err(scene
                .stuck("sample", &format!("`{}` gave no record id for the sample.", maker.id), &made)
                .await
                .into());
        };
        Ok(scene.record().answers.last().and_then(|answer| maker.id_as_given(answer)).unwrap_or(id.into()))
    }
}
