# Runs one unit of Redis's suite in this process, and prints a line for each event:
#
#     @@ <tab> event <tab> subject <tab> detail
#
# The working directory is the checkout. The first argument is the unit; the rest are the suite's
# own options.

set unit [lindex $argv 0]
set argv [lrange $argv 1 end]

# Load the suite's helpers and let it read its options, but stop before it starts its own runner.
set file [open tests/test_helper.tcl]
set helper [read $file]
close $file
eval [string range $helper 0 [string last "\nif \{\$::client\}" $helper]]
set ::test_server_fd stdout

# report(event: string, subject: string, detail: string) -> void
proc report {event subject {detail ""}} {
    set lines [lmap line [lrange [split $detail \n] 0 2] {printable [string range $line 0 400]}]
    puts "\n@@\t$event\t[printable $subject]\t[join $lines \t]"
    flush stdout
}

# printable(text: string) -> string
proc printable {text} {
    regsub -all {[^ -~]} $text ?
}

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

# Numbers the tests that share a name, so that each can be compared and skipped by itself.
# test(name: string, code: script, expected: pattern, tags: list<string>) -> void
rename test suite_test
proc test {name code {expected undefined} {tags {}}} {
    # These would point the server at an address that this run does not own.
    if {[regexp -nocase {\m(replicaof|slaveof|migrate) +(?!no one|\[srv )} $code]} return
    set name [printable $name]
    if {[incr ::times_named($name)] > 1} {append name " #$::times_named($name)"}
    set ::started_tags [concat $::tags $tags]
    tailcall suite_test $name $code $expected $tags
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

# These units ask for a server of their own, and here each has one.
if {[regexp {^unit/(acl|acl-v2|aofrw|auth|client-eviction|info|limits|maxmemory|memefficiency|obuf-limits|pubsubshard)$} $unit]} {
    # tags_acceptable(tags: list<string>, reason: variable name) -> bool
    rename tags_acceptable suite_tags_acceptable
    proc tags_acceptable {tags reason} {
        tailcall suite_tags_acceptable [lsearch -all -inline -not $tags external:skip] $reason
    }
    lappend ::denytags defrag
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
