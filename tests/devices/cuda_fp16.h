// Generated code includes this; cuda_mock.h has what it uses.
