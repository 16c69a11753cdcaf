// phase_lock (src/window/phase_lock.*) and phase_relay. Two ranks share the first host, and with RELAYED a third
// is on a host below it, and the leaders change the phase. The two modes must never overlap, and nobody may be
// stuck, even if a holder waits for its partner to enter in the same mode. With STARVATION the ranks never stop,
// and the third must get in each time, although the other two overlap. Time is as in lock.pml.

#define RANKS 3
#define EARLY_PASSES 1
#define NONE 0
#define SHARED 1
#define EXCLUSIVE 2
#define other(mode) (3 - mode)
#ifdef RELAYED
#define host_of(rank) (rank / 2)
#else
#define host_of(rank) 0
#endif

byte phase[2];
bool closing[2];
byte presence[RANKS];
byte asking[RANKS];
byte inside[3];
byte passes;
// The counts of phases and of passers, as a bit for each process that has not seen them change.
byte deferring, scanning;

inline change(host, next) {
    phase[host] = next; closing[host] = false; passes = 0;
    deferring = deferring & (host == 0 -> host_of(2) * 4 : ~4);
    scanning = scanning & (host == 0 -> 1 << (RANKS + 1) : ~(1 << (RANKS + 1)))
}

// try_change_to(), for a host whose ranks are `first` to `last`. The scan waits for each in turn.
inline try_change(host, ending, next, first, last, below_has_left) {
    atomic {
        if
        :: phase[host] == ending -> closing[host] = ending != NONE; scanning = scanning | 1 << _pid
        :: else
        fi
    }
#define is_stale ((scanning & 1 << _pid) == 0)
    ending == NONE || is_stale || below_has_left;
    ending == NONE || is_stale || presence[first] != ending;
    ending == NONE || is_stale || presence[(first + last) / 2] != ending;
    ending == NONE || is_stale || presence[last] != ending;
    atomic { if :: !is_stale -> change(host, next) :: else fi }
}

inline defer(host, mode, own) {
#ifndef WITHOUT_DEFERRING
    atomic { if :: phase[host] == mode && closing[host] -> deferring = deferring | own :: else fi }
    atomic {
        if
        :: (deferring & own) == 0
#ifndef WITHOUT_PASSING
        :: passes < EARLY_PASSES -> passes++
        :: timeout
#endif
        fi;
        deferring = deferring & ~own
    }
#else
    skip
#endif
}

// The end of attempt::advance().
inline enter(host) {
#ifdef WITHOUT_PASSER_COUNT
    skip
#else
    if
    :: closing[host] -> scanning = scanning & (host == 0 -> 1 << (RANKS + 1) : ~(1 << (RANKS + 1)))
    :: else
    fi
#endif
}

active [RANKS] proctype rank() {
    byte mode, seen;
    do
#ifdef STARVATION
    :: mode = (_pid == 2 -> EXCLUSIVE : SHARED);  // The two modes are alike.
#else
    :: atomic { if :: mode = SHARED :: mode = EXCLUSIVE fi; asking[_pid] = mode }
#endif
       defer(host_of(_pid), mode, (1 << _pid));
       presence[_pid] = mode;
       do
       :: atomic { phase[host_of(_pid)] == mode -> enter(host_of(_pid)); asking[_pid] = NONE; break }
#ifndef RELAYED
       :: atomic { phase[0] != mode -> seen = phase[0] } try_change(0, seen, mode, 0, 2, true); seen = 0
#endif
       od;
#ifdef STARVATION
       if :: _pid == 2 -> progress: skip :: else fi;
#else
       atomic { assert(inside[other(mode)] == 0); inside[mode]++ }
       _pid != 1 || asking[2] != mode;  // Rank 1 waits for its partner.
       inside[mode]--;
#endif
       atomic { presence[_pid] = NONE; mode = 0 }
#ifndef STARVATION
    :: break
#endif
    od
}

#ifdef RELAYED
// The claim of the second host in each mode, as each side knows it. grant.pml covers lost order and repeats.
mtype = { idle, requested, reserved, granted, recalled, released };
mtype above[3] = idle, below[3] = idle;

#define is_below_in(mode) (below[mode] != idle)
#define is_wanted(mode) (presence[0] == mode || presence[1] == mode || is_below_in(mode))

active proctype root() {
    byte seen, next;
end:
    do
    :: atomic {
           phase[0] != SHARED && is_wanted(SHARED) || phase[0] != EXCLUSIVE && is_wanted(EXCLUSIVE) ->
           seen = phase[0];
           next = (seen != SHARED && is_wanted(SHARED) -> SHARED : EXCLUSIVE)
       }
       try_change(0, seen, next, 0, 1, !is_below_in(seen));
       atomic { seen = 0; next = 0 }
    od
}

active proctype leader() {
    byte seen;
end:
    do
    :: atomic { phase[1] != NONE && above[phase[1]] == recalled -> seen = phase[1] }
#ifdef WITHOUT_DRAINING
       atomic { change(1, NONE) }
#else
       try_change(1, seen, NONE, 2, 2, true);
#endif
       atomic { if :: phase[1] == NONE -> above[seen] = released :: else fi; seen = 0 }
    :: atomic {  // give_back_if_idle()
           phase[1] != NONE && above[phase[1]] == granted && presence[2] == NONE ->
           seen = phase[1]; closing[1] = true; scanning = scanning | 1 << _pid
       }
       if
       :: presence[2] != seen ->
          atomic { if :: is_stale -> change(1, seen) :: else -> change(1, NONE); above[seen] = released fi; seen = 0 }
       :: presence[2] == seen -> atomic { change(1, seen); seen = 0 }  // reopen()
       fi
    :: atomic { phase[1] == NONE && presence[2] == SHARED && (above[SHARED] == granted || above[SHARED] == recalled) -> change(1, SHARED) }
    :: atomic { phase[1] == NONE && presence[2] == EXCLUSIVE && (above[EXCLUSIVE] == granted || above[EXCLUSIVE] == recalled) -> change(1, EXCLUSIVE) }
    :: atomic { phase[1] != SHARED && presence[2] != SHARED && above[SHARED] == recalled -> above[SHARED] = released }
    :: atomic { phase[1] != EXCLUSIVE && presence[2] != EXCLUSIVE && above[EXCLUSIVE] == recalled -> above[EXCLUSIVE] = released }
    od
}

// The messages of one claim, and the claim_table that serves it.
active [2] proctype claim() {
#define MODE (_pid - RANKS - 1)
end:
    do
    :: presence[2] == MODE && above[MODE] == idle;
       above[MODE] = requested;
       defer(0, MODE, (8 << MODE));
       below[MODE] = reserved;
       atomic { phase[0] == MODE -> enter(0); below[MODE] = granted }
       above[MODE] = granted;
end_kept:
       do
#ifndef WITHOUT_RECALL
       :: atomic { closing[0] && above[MODE] == granted -> above[MODE] = recalled }
#endif
       :: above[MODE] == released -> break
       od;
       atomic { below[MODE] = idle; above[MODE] = idle }
    od
}
#endif
