//! `ls` and `size`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use indicatif::{HumanBytes, HumanCount};
use sealift_core::{Entry, ErrorKind, Result};
use sealift_engine::{Inventory, Resources, Totals};
use sealift_providers::Providers;
use serde_json::json;

use crate::args::InventoryArguments;
use crate::console::{Console, output_error};

pub async fn ls(arguments: &InventoryArguments, providers: &Providers) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
    let mut print = |entries: Vec<Entry>| {
        for Entry { key, size, modified, .. } in entries {
            if arguments.json {
                let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                writeln!(
                    out,
                    "{}",
                    json!({ "key": key, "size": size, "modified": modified.to_string() })
                )?;
            } else {
                writeln!(out, "{size:>13}  {modified:.0}  {key}")?;
            }
        }
        out.flush()
    };
    let inventory = open(arguments, providers).await?;
    inventory.list(|entries| print(entries).map_err(output_error)).await?;
    inventory.check_complete()
}

pub async fn size(arguments: &InventoryArguments, providers: &Providers) -> Result<()> {
    let inventory = open(arguments, providers).await?;
    let Totals { objects, bytes, empty_objects } = inventory.totals().await?;
    let text = if arguments.json {
        json!({ "objects": objects, "bytes": bytes, "zeroByteObjects": empty_objects }).to_string()
    } else {
        format!(
            "Objects:         {}\nBytes:           {} ({})\n0-byte objects:  {}",
            HumanCount(objects),
            HumanCount(bytes),
            HumanBytes(bytes),
            HumanCount(empty_objects)
        )
    };
    writeln!(io::stdout(), "{text}").map_err(output_error)?;
    inventory.check_complete()
}

pub fn finish(outcome: Result<()>, console: &Console) -> ExitCode {
    match outcome {
        Err(error) if error.kind != ErrorKind::Cancelled => console.stopped(&error.into()),
        _ => ExitCode::SUCCESS,
    }
}

async fn open(arguments: &InventoryArguments, providers: &Providers) -> Result<Inventory> {
    let store = providers.open(&arguments.location, &arguments.access.for_source()?).await?;
    Inventory::new(store, &arguments.selection.filters(), &Resources::default())
}
