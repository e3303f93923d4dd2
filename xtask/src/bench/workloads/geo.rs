//! Places. A million of them lie in a square degree, at about 130 to the square kilometre.

use super::{COLLECTIONS, Dataset, Footprint, Workload};

const FILL: &str = "GEOADD key 13.{#10}{#10}{#10}{#1K} 52.{#10}{#10}{#10}{#1K} m{1M}";
const LARGE: Dataset = &[FILL];
const SMALL: Dataset = &["GEOADD key:{20K} 13.{#10}{#1M} 52.{#10}{#1M} m{20}"];

pub const WORKLOADS: &[Workload] = &[
    COLLECTIONS.row("GEOADD, 20 places", SMALL[0], SMALL),
    COLLECTIONS.row(
        "GEOSEARCH, 20 places",
        "GEOSEARCH key:{20K} FROMLONLAT 13.{#10}{#1M} 52.{#10}{#1M} BYRADIUS 30 km ASC",
        SMALL,
    ),
    COLLECTIONS.row("GEOADD, 1M places", FILL, LARGE),
    COLLECTIONS.row("GEOPOS, 1M places", "GEOPOS key m{1M}", LARGE).hits(),
    COLLECTIONS.row("GEODIST, 1M places", "GEODIST key m{1M}*2", LARGE).hits(),
    COLLECTIONS.row(
        "GEOSEARCH 200 m, 1M places",
        "GEOSEARCH key FROMMEMBER m{1M} BYRADIUS 200 m WITHCOORD",
        LARGE,
    ),
    COLLECTIONS.row(
        "GEOSEARCH nearest 10 in 1 km, 1M places",
        "GEOSEARCH key FROMMEMBER m{1M} BYRADIUS 1 km COUNT 10 WITHDIST",
        LARGE,
    ),
    COLLECTIONS.row(
        "GEOSEARCH box, 1M places",
        "GEOSEARCH key FROMMEMBER m{1M} BYBOX 800 600 m",
        LARGE,
    ),
];

pub const FOOTPRINTS: &[Footprint] = &[Footprint::of("1M places", FILL)];
