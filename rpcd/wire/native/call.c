/* Port: one call as its handler sees it, and the driving of that handler's coroutine.
 *
 * A step's method begins the step and returns the Port itself, which is its own awaitable. If the
 * packet is at hand, awaiting it finishes the step without suspending the coroutine. */
#include "call.h"

#include <inttypes.h>
#include <structmember.h>

typedef struct Call Call;

/* The half of a step that runs once the core has done its part. Returns the step's result. */
typedef PyObject *(*Finish)(Call *);

struct Call {
  PyObject_HEAD
  struct port *port; /* NULL once the call has ended */
  PyObject *coroutine;
  Finish finish;      /* of the step in progress */
  PyObject *outgoing; /* what that step sends */
  PyObject *unparked;
  unsigned long long mask;
  unsigned index, opcode;
};

/* Finishing steps. While these run we own the packet, or are done with it. */

static PyObject *finish_nothing(Call *call) {
  (void)call;
  Py_RETURN_NONE;
}

static PyObject *read_lanes(Call *call, PyObject *(*read)(const uint8_t *slot)) {
  PyObject *list = PyList_New(call->port->lanes);
  Py_ssize_t i = 0;
  if (!list) return NULL;
  FOR_EACH_LANE(rest, call->port) {
    PyObject *item = read(port_slot(call->port, LANE(rest)));
    if (!item) {
      Py_DECREF(list);
      return NULL;
    }
    PyList_SET_ITEM(list, i++, item);
  }
  return list;
}

static PyObject *read_word(const uint8_t *slot) {
  return PyLong_FromUnsignedLongLong(__atomic_load_n((const uint64_t *)slot, __ATOMIC_RELAXED));
}

static PyObject *read_slot(const uint8_t *slot) {
  return PyBytes_FromStringAndSize((const char *)slot, SLOT_SIZE);
}

static PyObject *finish_recv(Call *call) { return read_lanes(call, read_word); }

static PyObject *finish_recv_slots(Call *call) { return read_lanes(call, read_slot); }

static PyObject *finish_recv_strings(Call *call) {
  struct port *port = call->port;
  PyObject *list = PyList_New(port->lanes);
  for (unsigned i = 0; list && i < port->lanes; i++) {
    const struct string *string = port->strings + i;
    PyObject *item = PyBytes_FromStringAndSize((char *)string->data, (Py_ssize_t)string->size);
    if (item)
      PyList_SET_ITEM(list, i, item);
    else
      Py_CLEAR(list);
  }
  port_drop_strings(port);
  return list;
}

static bool check_lanes(const struct port *port, PyObject *values) {
  if (!PyList_Check(values) && !PyTuple_Check(values)) {
    PyErr_Format(PyExc_TypeError, "expected a list or tuple, got %s", Py_TYPE(values)->tp_name);
    return false;
  }
  if (PySequence_Fast_GET_SIZE(values) == port->lanes) return true;
  PyErr_Format(PyExc_ValueError, "got %zd values for %d active lanes",
               PySequence_Fast_GET_SIZE(values), port->lanes);
  return false;
}

static bool write_word(struct port *port, Py_ssize_t word, PyObject *values) {
  bool shared = PyLong_Check(values);
  Py_ssize_t i = 0;
  if (!shared && !check_lanes(port, values)) return false;
  FOR_EACH_LANE(rest, port) {
    PyObject *value = shared ? values : PySequence_Fast_GET_ITEM(values, i);
    if (!PyLong_Check(value)) {
      PyErr_Format(PyExc_TypeError, "a word is an int, not %s", Py_TYPE(value)->tp_name);
      return false;
    }
    ((uint64_t *)port_slot(port, LANE(rest)))[word] = PyLong_AsUnsignedLongLongMask(value);
    i++;
  }
  return true;
}

static PyObject *finish_send(Call *call) {
  for (Py_ssize_t word = 0; word < PyTuple_GET_SIZE(call->outgoing); word++) {
    PyObject *values = PyTuple_GET_ITEM(call->outgoing, word);
    if (values != Py_None && !write_word(call->port, word, values)) return NULL;
  }
  port_end_send(call->port);
  Py_RETURN_NONE;
}

static PyObject *finish_send_strings(Call *call) {
  port_drop_strings(call->port);
  Py_RETURN_NONE;
}

static PyObject *finish_park(Call *call) {
  PyObject *value = call->unparked;
  call->unparked = NULL;
  return value;
}

/* Beginning steps. */

static bool can_begin(const Call *call) {
  if (call->port && call->port->state == PORT_RUNNING && !call->finish) return true;
  PyErr_SetString(PyExc_RuntimeError,
                  call->port ? "the port's last step was not awaited" : "the call has ended");
  return false;
}

static PyObject *begin(PyObject *self, void (*start)(struct port *), Finish finish) {
  Call *call = (Call *)self;
  if (!can_begin(call)) return NULL;
  call->finish = finish;
  start(call->port);
  return Py_NewRef(self);
}

static PyObject *Port_recv(PyObject *self, PyObject *Py_UNUSED(none)) {
  return begin(self, port_begin_recv, finish_recv);
}

static PyObject *Port_recv_slots(PyObject *self, PyObject *Py_UNUSED(none)) {
  return begin(self, port_begin_recv, finish_recv_slots);
}

static PyObject *Port_recv_strings(PyObject *self, PyObject *Py_UNUSED(none)) {
  return begin(self, port_recv_strings, finish_recv_strings);
}

static PyObject *Port_send(PyObject *self, PyObject *words) {
  if (PyTuple_GET_SIZE(words) > SLOT_WORDS)
    return PyErr_Format(PyExc_ValueError, "a slot has only %d words", SLOT_WORDS);
  PyObject *step = begin(self, port_begin_send, finish_send);
  if (step) ((Call *)self)->outgoing = Py_NewRef(words);
  return step;
}

static PyObject *Port_send_strings(PyObject *self, PyObject *strings) {
  Call *call = (Call *)self;
  if (!can_begin(call) || !check_lanes(call->port, strings)) return NULL;
  struct port *port = call->port;
  for (unsigned i = 0; i < port->lanes; i++)
    if (!PyBytes_Check(PySequence_Fast_GET_ITEM(strings, i)))
      return PyErr_Format(PyExc_TypeError, "a string must be bytes");

  /* The core reads these without the GIL; a tuple of bytes cannot change under it. */
  if (!(call->outgoing = PySequence_Tuple(strings))) return NULL;
  call->finish = finish_send_strings;
  if (port_new_strings(port)) {
    for (unsigned i = 0; i < port->lanes; i++) {
      PyObject *string = PyTuple_GET_ITEM(call->outgoing, i);
      port->strings[i].data = (uint8_t *)PyBytes_AS_STRING(string);
      port->strings[i].size = (uint64_t)PyBytes_GET_SIZE(string);
    }
    port_send_strings(port);
  }
  return Py_NewRef(self);
}

static void start_defer(struct port *port) {
  pump_scan(port->channel->pump);
  port_wake(port);
}

static PyObject *Port_defer(PyObject *self, PyObject *Py_UNUSED(none)) {
  return begin(self, start_defer, finish_nothing);
}

static void start_park(struct port *port) {
  if (!((Call *)port->call)->unparked) port->state = PORT_PARKED;
}

static PyObject *Port_park(PyObject *self, PyObject *Py_UNUSED(none)) {
  return begin(self, start_park, finish_park);
}

static PyObject *Port_unpark(PyObject *self, PyObject *value) {
  Call *call = (Call *)self;
  if (!call->port) Py_RETURN_NONE;
  Py_XSETREF(call->unparked, Py_NewRef(value));
  if (call->port->state == PORT_PARKED) {
    port_wake(call->port);
    pump_ring(call->port->channel->pump);
  }
  Py_RETURN_NONE;
}

/* Awaiting steps. */

static PySendResult Port_step(PyObject *self, PyObject *Py_UNUSED(sent), PyObject **result) {
  Call *call = (Call *)self;
  if (!call->port || !call->finish) {
    *result = PyErr_Format(PyExc_RuntimeError, "the port has no step to await");
    return PYGEN_ERROR;
  }
  if (call->port->state != PORT_RUNNING) {
    *result = Py_NewRef(Py_None);
    return PYGEN_NEXT;
  }
  *result = call->finish(call);
  call->finish = NULL;
  Py_CLEAR(call->outgoing);
  return *result ? PYGEN_RETURN : PYGEN_ERROR;
}

static PyObject *Port_next(PyObject *self) {
  PyObject *result;
  if (Port_step(self, Py_None, &result) != PYGEN_RETURN) return result;
  if (result != Py_None) {
    PyObject *stop = PyObject_CallOneArg(PyExc_StopIteration, result);
    if (stop) PyErr_SetObject(PyExc_StopIteration, stop);
    Py_XDECREF(stop);
  }
  Py_DECREF(result);
  return NULL;
}

/* The cycle through the coroutine needs no collector: the end of the call breaks it. */
static void Port_dealloc(PyObject *self) {
  Py_XDECREF(((Call *)self)->outgoing);
  Py_XDECREF(((Call *)self)->unparked);
  PyObject_Free(self);
}

PyTypeObject PortType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "rpcd.wire.pump.Port",
    .tp_basicsize = sizeof(Call),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_dealloc = Port_dealloc,
    .tp_as_async = &(PyAsyncMethods){.am_await = PyObject_SelfIter, .am_send = Port_step},
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = Port_next,
    .tp_members =
        (PyMemberDef[]){
            {"index", T_UINT, offsetof(Call, index), READONLY, NULL},
            {"opcode", T_UINT, offsetof(Call, opcode), READONLY, NULL},
            {"mask", T_ULONGLONG, offsetof(Call, mask), READONLY, NULL},
            {0},
        },
    .tp_methods =
        (PyMethodDef[]){
            {"recv", Port_recv, METH_NOARGS, NULL},
            {"recv_slots", Port_recv_slots, METH_NOARGS, NULL},
            {"recv_strings", Port_recv_strings, METH_NOARGS, NULL},
            {"send", Port_send, METH_VARARGS, NULL},
            {"send_strings", Port_send_strings, METH_O, NULL},
            {"defer", Port_defer, METH_NOARGS, NULL},
            {"park", Port_park, METH_NOARGS, NULL},
            {"unpark", Port_unpark, METH_O, NULL},
            {0},
        },
};

/* Driving handlers. */

PyObject *call_detach(struct port *port) {
  Call *call = port->call;
  if (call) call->port = NULL;
  port->call = NULL;
  return (PyObject *)call;
}

void call_discard(PyObject *self) {
  Call *call = (Call *)self;
  if (call && call->coroutine) {
    PyObject *closed = PyObject_CallMethod(call->coroutine, "close", NULL);
    if (!closed) PyErr_WriteUnraisable(call->coroutine);
    Py_XDECREF(closed);
    Py_CLEAR(call->coroutine);
  }
  Py_XDECREF(self);
}

static void raise_fault(const struct port *port) {
  const struct channel *channel = port->channel;
  char cause[160];
  switch (port->fault) {
  case FAULT_FLAG:
    snprintf(cause, sizeof cause, "its flag is %#" PRIx64 ", not 0 or 1", port->culprit);
    break;
  case FAULT_TURN:
    snprintf(cause, sizeof cause, "the device flipped its flag out of turn");
    break;
  case FAULT_MASK:
    snprintf(cause, sizeof cause, "0x%" PRIx64 " is not a lane mask for a lane count of %u",
             port->culprit, channel->lane_count);
    break;
  case FAULT_LENGTH:
    snprintf(cause, sizeof cause, "a string of %" PRIu64 " bytes is over the limit of %" PRIu64,
             port->culprit, channel->max_string);
    break;
  default:
    PyErr_NoMemory();
    return;
  }
  PyErr_Format(ProtocolError, "port %u, opcode 0x%x: %s", port->index, port->opcode, cause);
}

/* Breaks the port, and gives the exception that is set to the channel's owner. */
static int report(struct port *port) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback) PyException_SetTraceback(error, traceback);

  port->state = PORT_BROKEN;
  port_drop_strings(port);
  call_discard(call_detach(port));
  PyObject *result = PyObject_CallOneArg(channel_object(port->channel)->on_error, error);
  Py_DECREF(type);
  Py_DECREF(error);
  Py_XDECREF(traceback);
  Py_XDECREF(result);
  return result ? 0 : -1;
}

static bool start_handler(struct port *port) {
  ChannelObject *channel = channel_object(port->channel);
  PyObject *opcode = PyLong_FromUnsignedLong(port->opcode);
  if (!opcode) return false;
  PyObject *handler = PyDict_GetItem(channel->handlers, opcode);
  Py_DECREF(opcode);

  Call *call = PyObject_New(Call, &PortType);
  if (!call) return false;
  *call = (Call){.ob_base = call->ob_base,
                 .port = port,
                 .mask = port->mask,
                 .index = port->index,
                 .opcode = port->opcode};
  port->call = call;
  handler = Py_NewRef(handler ? handler : channel->fallback);
  call->coroutine = PyObject_CallOneArg(handler, (PyObject *)call);
  Py_DECREF(handler);
  if (call->coroutine && !PyCoro_CheckExact(call->coroutine)) {
    Py_CLEAR(call->coroutine);
    PyErr_SetString(PyExc_TypeError, "a handler must be an async function");
  }
  return call->coroutine;
}

int call_take_turn(struct port *port) {
  if (port->state == PORT_BROKEN) return 0; /* It broke while it was queued. */
  if (port->fault) {
    raise_fault(port);
    return report(port);
  }
  if (!port->call && !start_handler(port)) return report(port);

  Call *call = port->call;
  PyObject *result;
  PySendResult outcome = PyIter_Send(call->coroutine, Py_None, &result);
  if (outcome == PYGEN_ERROR) return report(port);
  Py_DECREF(result);

  if (outcome == PYGEN_NEXT && port->state != PORT_RUNNING) return 0;
  if (outcome == PYGEN_NEXT || call->finish) {
    PyErr_SetString(PyExc_RuntimeError, "a handler must await its port's steps, and nothing else");
    return report(port);
  }
  bool reopened = port_close(port);
  Py_CLEAR(call->coroutine);
  Py_DECREF(call_detach(port));
  /* In this same turn, because a drain may be counting on it for all that the scan has seen. */
  return reopened ? call_take_turn(port) : 0;
}
