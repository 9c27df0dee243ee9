/* What the two halves of the Python binding share. pump.pyi documents both. */
#ifndef RPCD_CALL_H
#define RPCD_CALL_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "pump.h"

typedef struct {
  PyObject_HEAD
  struct channel core;
  Py_buffer memory;
  PyObject *handlers, *fallback, *on_error;
} ChannelObject;

static inline ChannelObject *channel_object(struct channel *core) {
  return (ChannelObject *)((char *)core - offsetof(ChannelObject, core));
}

extern PyTypeObject PortType;
extern PyObject *ProtocolError;

/* Starts or resumes the handler of a port from the queue. -1 only if `on_error` itself raised. */
int call_take_turn(struct port *port);

/* Cuts a call off from its port, and returns the port's reference to it, or NULL. */
PyObject *call_detach(struct port *port);

/* Closes a detached call's coroutine, and takes the reference. */
void call_discard(PyObject *call);

#endif
