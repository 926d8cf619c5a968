; A ferry carries all that is aboard, at a toll that depends on the crossing.
(define (domain ferry)
  (:requirements :typing :negative-preconditions :conditional-effects :action-costs)
  (:types car port)
  (:predicates (ferry-at ?p - port) (at ?c - car ?p - port) (aboard ?c - car))
  (:functions (total-cost) (toll ?from ?to - port))

  (:action board
    :parameters (?c - car ?p - port)
    :precondition (and (at ?c ?p) (ferry-at ?p) (not (aboard ?c)))
    :effect (and (aboard ?c) (increase (total-cost) 1)))

  (:action land
    :parameters (?c - car)
    :precondition (aboard ?c)
    :effect (and (not (aboard ?c)) (increase (total-cost) 1)))

  (:action sail
    :parameters (?from ?to - port)
    :precondition (and (ferry-at ?from) (not (= ?from ?to)))
    :effect (and (not (ferry-at ?from)) (ferry-at ?to)
                 (forall (?c - car) (when (aboard ?c) (and (not (at ?c ?from)) (at ?c ?to))))
                 (increase (total-cost) (toll ?from ?to)))))
