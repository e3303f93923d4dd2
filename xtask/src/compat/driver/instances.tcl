# Drives a unit under tests/sentinel or tests/cluster. It follows events.tcl.

source_until tests/[file dirname $unit]/run.tcl "if \{\[catch main"
set ::run_matching [list */[file tail $unit].tcl]
set ::dont_clean 1

# Other tests with "crash" in their names only stop a server. The last one here writes to /.
set ::skiptests {{/(?i)fuzz|regression.*crash} {/misconfigured instance replying}}

# This suite's runner knows only --config.
set options $argv
set argv {}
while {[llength $options]} {
    set options [lassign $options option value]
    if {$option eq "--skiptest"} {
        lappend ::skiptests $value
    } else {
        set options [lassign $options setting]
        lappend argv $option $value $setting
    }
}

# Unlike the suite's own, it goes on after a failure.
# test(name: string, code: script) -> void
proc test {name code} {
    # Ports and epochs differ between runs.
    set name [unique_name [regsub -all {(127\.0\.0\.1:|epoch )\d+} $name {\1N}]]
    if {![search_pattern_list $name $::skiptests]} {
        report started $name [file dirname $::unit]
        if {[catch {uplevel 1 $code} error] == 1} {
            report failed "" $error
        } else {
            report passed $name
        }
    }
    # Some units draw their next tests at random, and both servers must get the same.
    expr {srand([zlib crc32 $name])}
}

# What the suite's script has found, less what came down from whoever started this run.
# leaks() -> list<path>
proc leaks {} {
    if {![file exists $::leaked_fds_file]} return
    lmap {descriptor path} [exec cat $::leaked_fds_file] {
        if {![catch {file readlink /proc/self/fd/$descriptor} own] && $own eq $path} continue
        set path
    }
}

# The runner would only print an error between tests.
# source(args: list<string>) -> void
rename source suite_source
proc source {args} {
    if {![string match [lindex $::run_matching 0] [lindex $args end]]} {tailcall suite_source {*}$args}
    if {[catch {uplevel 1 suite_source $args} error]} {report broke "" $error}
    if {[leaks] ne ""} {report broke "" "a Sentinel's script inherited descriptors: [leaks]"}
    # The servers end with the sandbox.
    report finished ""
    exit
}

main
