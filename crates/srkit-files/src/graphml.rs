//! Reading GraphML.

use foldhash::HashMap;
use roxmltree::{Document, Node};
use srkit_core::markov::{AttributedGraph, States};
use srkit_core::message::{format_count, quote_text};
use srkit_core::table::{Column, Label, Table};
use srkit_core::{Error, Result};

/// Parses a GraphML document with one graph. A node's label is its `name` attribute, or else its
/// `id`.
///
/// # Errors
///
/// Fails if `text` is not GraphML, or has nested graphs, hyperedges, or both directed and
/// undirected edges.
pub fn parse_graphml(text: &str) -> Result<AttributedGraph> {
    let document = Document::parse(text)
        .map_err(|error| Error::data(format!("the file is not valid GraphML ({error})")))?;
    let find_all = |tag: &'static str| {
        document.descendants().filter(move |node| node.tag_name().name() == tag)
    };
    let graphs: Vec<_> = find_all("graph").collect();
    if document.root_element().tag_name().name() != "graphml" {
        return Err(Error::data("the file is XML, but not GraphML"));
    }
    if graphs.len() != 1 || find_all("hyperedge").next().is_some() {
        let message = format!("the GraphML file has {}", format_count(graphs.len(), "graph"));
        return Err(
            Error::data(message).with_hint("it must have one, without nested graphs or hyperedges")
        );
    }
    let find_keys = |domain: &'static str| {
        find_all("key").filter(move |key| {
            key.attribute("for").is_none_or(|value| [domain, "all"].contains(&value))
        })
    };
    let (nodes, edge_nodes): (Vec<_>, Vec<_>) =
        (find_all("node").collect(), find_all("edge").collect());
    let ids: Vec<_> = nodes.iter().map(|node| node.attribute("id").unwrap_or_default()).collect();
    let name_key = find_keys("node").find(|key| key.attribute("attr.name") == Some("name"));
    let names: Option<Vec<_>> = nodes.iter().map(|&node| get_attribute(node, name_key?)).collect();
    let states = match names.map(|names| States::new(to_labels(&names))) {
        Some(Ok(states)) => states,
        _ => States::new(to_labels(&ids))?,
    };

    let node_indices: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
    let is_directed_by_default = graphs[0].attribute("edgedefault") == Some("directed");
    let is_edge_directed = |edge: &Node| {
        edge.attribute("directed").map_or(is_directed_by_default, |value| value == "true")
    };
    let is_directed = edge_nodes.first().map_or(is_directed_by_default, is_edge_directed);
    let mut edges = Vec::new();
    for edge in &edge_nodes {
        if is_edge_directed(edge) != is_directed {
            return Err(Error::data("the GraphML file has both directed and undirected edges"));
        }
        let find_node = |attribute: &str| {
            let id = edge.attribute(attribute).unwrap_or_default();
            node_indices.get(id).copied().ok_or_else(|| {
                Error::data(format!("an edge's {attribute} {} is not a node", quote_text(id)))
            })
        };
        edges.push((find_node("source")?, find_node("target")?));
    }

    let mut attributes = Table::default();
    for key in find_keys("edge") {
        let is_text = key.attribute("attr.type").is_none_or(|name| name == "string");
        let parse_value = |text: &str| {
            if is_text {
                None
            } else {
                Label::parse_number(text).or_else(|| Label::parse_bool(text))
            }
        };
        let values = edge_nodes.iter().map(|&edge| {
            get_attribute(edge, key).map(|text| parse_value(text).unwrap_or_else(|| text.into()))
        });
        let (name, mut values) =
            (key.attribute("attr.name").unwrap_or_default(), values.collect::<Vec<_>>());
        // networkx declares one key for each type that an attribute has.
        if let Some(existing) = attributes.column(name) {
            values = values
                .into_iter()
                .enumerate()
                .map(|(row, value)| value.or_else(|| existing.get(row)))
                .collect();
        }
        attributes.set(name, Column::from_labels(values))?;
    }
    Ok(AttributedGraph { states, edges, is_directed, attributes: Box::new(attributes) })
}

/// Returns the value that `element` has for `key`, or else the key's default.
fn get_attribute<'a>(element: Node<'a, '_>, key: Node<'a, '_>) -> Option<&'a str> {
    let data = element.children().find(|child| {
        child.tag_name().name() == "data" && child.attribute("key") == key.attribute("id")
    });
    let find_default = || key.children().find(|child| child.tag_name().name() == "default");
    data.or_else(find_default)?.text().map(str::trim)
}

/// Returns numbers if all `names` are numbers in their shortest form, and else text.
fn to_labels(names: &[&str]) -> Vec<Label> {
    let numbers: Option<_> = names
        .iter()
        .map(|&name| Label::parse_number(name).filter(|number| number.to_string() == name))
        .collect();
    numbers.unwrap_or_else(|| names.iter().map(|&name| name.into()).collect())
}
