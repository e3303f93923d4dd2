# Drives a unit under tests/unit. It follows events.tcl.

source_until tests/test_helper.tcl {if {$::client}}
set ::test_server_fd stdout
set ::durable 1
lappend ::skiptests {/(?i)fuzz|crash}

# Takes the place of the suite's channel to its runner.
# send_data_packet(channel: string, status: string, data: string, elapsed_ms: int) -> void
proc send_data_packet {channel status data {elapsed_ms 0}} {
    set own_failure "$::cur_test\n"
    if {$status eq "testing"} {
        report started $data $::started_tags
    } elseif {$status eq "ok"} {
        report passed $data
    } elseif {$status eq "err" && [string first $own_failure $data] == 0} {
        report failed "" [string range $data [string length $own_failure] end]
    } elseif {$status eq "err"} {
        report broke "" $data
    }
}

# test(name: string, code: script, expected: pattern, tags: list<string>) -> void
rename test suite_test
proc test {name code {expected undefined} {tags {}}} {
    # These would point the server at an address that this run does not own.
    if {$::external && [regexp -nocase {\m(replicaof|slaveof|migrate) +(?!no one|\[srv )} $code]} return
    set ::started_tags [concat $::tags $tags]
    tailcall suite_test [unique_name $name] $code $expected $tags
}

# A command between tests that is refused would end the block or the unit. Report it and go on.
# r(args: list<string>) -> reply
rename r suite_r
proc r {args} {
    if {$::cur_test ne ""} {tailcall suite_r {*}$args}
    if {[catch {suite_r {*}$args} reply options]} {
        if {![string match "ERR *" $reply]} {return -options $options $reply}
        report refused [string range [join $args] 0 60] $reply
    }
    return $reply
}

# The suite looks for Redis's banner in the log. It goes on to wait for PING and for "Ready to accept".
# wait_server_started(args: list<string>) -> port is busy: bool
proc wait_server_started {args} {
    return 0
}

# These units ask for a server of their own, and here each has one.
if {[regexp {^unit/(acl|acl-v2|aofrw|auth|client-eviction|info|limits|maxmemory|memefficiency|obuf-limits|pubsubshard)$} $unit]} {
    # tags_acceptable(tags: list<string>, reason: variable name) -> bool
    rename tags_acceptable suite_tags_acceptable
    proc tags_acceptable {tags reason} {
        tailcall suite_tags_acceptable [lsearch -all -inline -not $tags external:skip] $reason
    }
    lappend ::denytags defrag
}

# One test here asks for jemalloc, although its limit on a string's size holds for any allocator.
if {$unit eq "unit/type/string"} {
    # s(args: list<string>) -> string
    rename s suite_s
    proc s {args} {
        expr {$args eq "mem_allocator" ? "jemalloc" : [suite_s {*}$args]}
    }
}

# What follows in these units needs servers with other files, and would write to the checkout.
if {[string match unit/acl* $unit]} {
    # tmpdir(name: string) -> never
    proc tmpdir {name} {
        report finished ""
        exit
    }
}

set ::curfile tests/$unit.tcl
if {[catch {source $::curfile} error]} {
    report broke "" $error
}
report finished ""
