# The start of both drivers. A driver runs one unit of Redis's suite in this process, and prints a
# line for each event:
#
#     @@ <tab> event <tab> subject <tab> detail
#
# The working directory is the checkout. The first argument is the unit; the rest are options of
# the suite's test_helper.tcl.

set unit [lindex $argv 0]
set argv [lrange $argv 1 end]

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

# Numbers the tests that share a name, so that each can be compared and skipped by itself.
# unique_name(name: string) -> string
proc unique_name {name} {
    set name [printable $name]
    if {[incr ::times_named($name)] > 1} {append name " #$::times_named($name)"}
    return $name
}

# Loads a script's helpers, but stops at the line that starts its own runner.
# source_until(path: string, line_start: string) -> void
proc source_until {path line_start} {
    set file [open $path]
    set script [read $file]
    close $file
    uplevel #0 [string range $script 0 [string last "\n$line_start" $script]]
}
