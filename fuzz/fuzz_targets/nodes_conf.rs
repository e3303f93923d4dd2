#![no_main]

fuzz::target!(nodes_conf);
