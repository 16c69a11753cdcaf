// The agent's sleep and wake handshake: progress (src/agent/progress.*) and doorbell
// (src/transport/shm/ring.cpp). Callers stage work and never come back for it. None may be left once the
// agent sleeps for good.
//
// Memory is sequentially consistent here, as the handshake's atomics are. The exception is the relaxed load
// in note_traffic(), which may pass the staging: the quiet ticks cover that, and the model does not.

#define CALLERS 2
#define QUIET_TICKS 2

mtype = { awake, asleep, rung };
mtype bell = awake;
bool in_futex;
bool traffic, ticking;
bool staged[CALLERS];  // The opposite of requester::settled_.

// doorbell::ring()
inline ring() {
    if
    :: atomic { bell == asleep -> bell = rung } in_futex = false
    :: atomic { bell != asleep -> bell = rung }
    fi
}

// doorbell::wait()
inline wait() {
    if
#ifdef WITHOUT_RUNG_CHECK
    :: bell = asleep;
#else
    :: bell != awake
    :: atomic { bell == awake -> bell = asleep }
#endif
       in_futex = (bell == asleep);
end_asleep:
       if
       :: !in_futex
       :: has_limit -> in_futex = false
       fi
    fi;
    bell = awake
}

// progress::note_traffic() and start_ticking()
inline note_traffic() {
    if
    :: traffic
    :: else ->
       traffic = true;
       if
       :: ticking
       :: else -> ring()
       fi
    fi
}

// requester::try_open()
active [CALLERS] proctype caller() {
    do
#ifdef WITHOUT_STAGING_FIRST
    :: note_traffic(); staged[_pid] = true
#else
    :: staged[_pid] = true; note_traffic()
#endif
    :: break
    od
}

// A neighbour whose request is unanswered rings at any time.
active proctype neighbour() {
    do
    :: ring()
    :: break
    od
}

// progress::run_agent()
active proctype agent() {
    byte ticks_left, each;
    bool is_busy, has_limit;
    do
    :: if
       :: skip  // The tick is not due.
       :: atomic { is_busy = traffic; traffic = false }
          for (each : 0 .. CALLERS - 1) {  // tick_all() and requester::tick()
              if
              :: staged[each] -> is_busy = true; staged[each] = false
              :: staged[each] -> is_busy = true  // Its caller holds the lock, or the reply has yet to come.
              :: else
              fi
          }
          atomic {
              ticks_left = (is_busy -> QUIET_TICKS : (ticks_left > 0 -> ticks_left - 1 : 0));
              is_busy = false
          }
       fi;
       ticking = (ticks_left > 0);
       if
       :: skip  // There are requests to serve.
#ifdef WITHOUT_SECOND_LOOK
       :: has_limit = (ticks_left > 0); wait()
#else
       :: has_limit = (ticks_left > 0 || traffic); wait()
#endif
       fi
    od
}

// Nothing else can move only when the callers have left and the agent sleeps without a limit.
active proctype observer() {
    byte each;
    atomic {
        timeout;
        for (each : 0 .. CALLERS - 1) { assert(!staged[each]) }
    }
}
