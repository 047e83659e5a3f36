//! Hadoop's `*-site.xml` files.

use std::collections::HashSet;

use indexmap::IndexMap;
use quick_xml::events::Event;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::keys;

#[derive(Deserialize)]
struct Configuration {
    #[serde(rename = "$value", default)]
    children: Vec<Child>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Child {
    Property(Property),
    Configuration(Configuration),
}

#[derive(Deserialize)]
struct Property {
    #[serde(alias = "@name")]
    name: String,
    #[serde(alias = "@value")]
    value: Option<String>,
    #[serde(rename = "final", alias = "@final")]
    is_final: Option<String>,
    #[serde(flatten)]
    rest: IndexMap<String, IgnoredAny>,
}

/// The settings of several site files, each read over the ones before it.
#[derive(Debug, Default)]
pub(crate) struct SiteFiles {
    /// Each key's value, and the file that it came from.
    pub(crate) settings: IndexMap<String, (String, String)>,
    finals: HashSet<String>,
}

impl SiteFiles {
    /// The error names the cause and the fix.
    pub(crate) fn add(&mut self, file: &str, xml: &str) -> Result<(), String> {
        const SHAPE: &str = "A site file is one <configuration> that holds <property> elements, each with a <name> and a <value>; pass an included file with its own --conf";
        check_one_root(xml).map_err(|fault| format!("{fault}. {SHAPE}"))?;
        let configuration = quick_xml::de::from_str(xml).map_err(|fault| format!("{fault}. {SHAPE}"))?;
        self.add_all(file, configuration)
    }

    fn add_all(&mut self, file: &str, configuration: Configuration) -> Result<(), String> {
        configuration.children.into_iter().try_for_each(|child| match child {
            Child::Configuration(nested) => self.add_all(file, nested),
            Child::Property(property) => self.add_property(file, property),
        })
    }

    fn add_property(&mut self, file: &str, property: Property) -> Result<(), String> {
        let name = keys::canonical(property.name.trim()).to_owned();
        let is_misspelt = |tag: &&String| strsim::osa_distance(&tag.to_lowercase(), "value") <= 2;
        if let Some(misspelt) = property.rest.keys().find(is_misspelt) {
            return Err(format!("{name} has a <{misspelt}>, which Hadoop ignores. Write it as <value>"));
        }
        // An empty value leaves the earlier one, and so does any value after a final one.
        if let Some(value) = property.value.filter(|value| !value.trim().is_empty() && !self.finals.contains(&name)) {
            self.settings.insert(name.clone(), (value, file.into()));
        }
        if property.is_final.is_some_and(|text| text.trim() == "true") {
            self.finals.insert(name);
        }
        Ok(())
    }
}

/// The deserializer takes any root, and would silently stop after the first of several.
fn check_one_root(xml: &str) -> Result<(), String> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut roots, mut depth) = (Vec::new(), 0_usize);
    loop {
        let event = reader.read_event().map_err(|fault| {
            let before = &xml.as_bytes()[..xml.len().min(reader.error_position() as usize)];
            format!("line {}: {fault}", memchr::memchr_iter(b'\n', before).count() + 1)
        })?;
        if let (0, Event::Start(tag) | Event::Empty(tag)) = (depth, &event) {
            roots.push(tag.name().as_ref() == b"configuration");
        }
        match event {
            Event::Start(_) if depth == 32 => return Err("its elements nest too deeply".into()),
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof if roots == [true] => return Ok(()),
            Event::Eof => return Err("its top level is not one <configuration> element".into()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(properties: &str) -> String {
        format!(
            "<?xml version=\"1.0\"?>\n<?xml-stylesheet href=\"c.xsl\"?>\n<!-- note -->\n<configuration>{properties}</configuration>"
        )
    }

    #[test]
    fn later_files_win_unless_final_or_empty() {
        let mut files = SiteFiles::default();
        let first = "<property><name> a </name><value>1</value><final>true</final></property>
            <property><name>b</name><value>1</value><description>x <b>y</b></description></property>
            <property><name>mapred.map.tasks</name><value>1</value></property>";
        let second = "<property><name>a</name><value>2</value></property><property><name>b</name><value/></property>
            <property name='mapreduce.job.maps' value='2 &amp; 3'/>";
        files.add("first", &site(first)).unwrap();
        files.add("second", &site(second)).unwrap();
        let read: Vec<_> = files.settings.iter().map(|(key, (value, file))| format!("{key}={value} {file}")).collect();
        assert_eq!(read, ["a=1 first", "b=1 first", "mapreduce.job.maps=2 & 3 second"]);
    }

    #[test]
    fn nothing_is_dropped_in_silence() {
        let property = "<property><name>a</name><value>1</value></property>";
        for xml in [
            String::new(),
            property.into(),
            site(property) + &site(property),
            site("<xi:include href='more.xml'/>"),
            site("<Property><name>a</name><value>1</value></Property>"),
            site("<property><name>a</name><Value>1</Value></property>"),
            site("<property><name>a</name><vaule>1</vaule></property>"),
            site("<property><value>1</value></property>"),
            site("<property><name>a</name>"),
        ] {
            assert!(SiteFiles::default().add("f", &xml).is_err(), "{xml}");
        }
    }
}
